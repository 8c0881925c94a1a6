import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { stopper } from '../../core/signals.ts';
import { stopped } from '../../core/verdict.ts';
import { repeatWatch } from '../../policy/loops.ts';
import { cachesOf } from '../../policy/mounts.ts';
import { nestedEnv } from '../../policy/nesting.ts';
import { repointPath } from '../../policy/redirect.ts';
import { withoutSecrets } from '../../policy/secrets.ts';
import { launchAgent } from '../../process/exec.ts';
import { runAgent } from '../../runtimes/index.ts';
import type { AgentJob, Answer, Folders, Host } from '../../runtimes/types.ts';
import { launchOn, redirectOf } from './launch.ts';
import { type JobContext, type Machine, mountsOf, workspaceIn } from './types.ts';

/** Runs an agent on this machine, within its policy. */
export async function hostAgent(job: AgentJob, context: JobContext, machine: Machine): Promise<Answer> {
  const { policy } = context;
  const admin = policy.writes === 'anywhere';
  const sandboxed = machine.sandboxed && !admin;
  // Ends what the runtime left running, such as an MCP server.
  const processes = stopper(context.signal);
  const running = new Set<Promise<unknown>>();
  let { workspace } = context;
  let entering: Promise<Folders> | undefined;
  let temp: string | undefined;

  const keys = Object.values(job.providers).map(({ apiKeyEnv }) => apiKeyEnv);

  const enter = async (): Promise<Folders> => {
    const { checkout, settings } = workspace;
    if (policy.writes === 'nothing' && checkout)
      workspace = workspaceIn(await checkout.fork({ settings, use: 'reader' }), settings, true);
    // The sandbox can open only folders that exist. One whose tool has no folder yet is not made.
    if (sandboxed) await Promise.allSettled(cachesOf(machine.env).map((cache) => mkdir(cache)));
    return workspace;
  };

  const host: Host = {
    get folders() {
      return workspace;
    },
    enter: () => (entering ??= enter()),
    origin: machine.root,
    locate(path) {
      const file = resolve(workspace.cwd, path);
      return workspace.worktree ? repointPath(file, redirectOf(machine, workspace.root)) : file;
    },
    wrote: (path) => workspace.worktree?.wrote(host.locate(path)),
    sandboxed,
    admin,
    protectedPaths: policy.protectedPaths,
    env: { ...machine.env, ...job.env },
    signal: context.signal,
    budget: context.budget,
    tool: context.tool,
    warn: context.warn,
    mask: context.mask,
    dispatch: context.dispatch,
    toolResult: repeatWatch(),
    tempDir: () => (temp ??= machine.tempDir()),
    async spawn({ argv, env, secrets, writable: state, readOnly, signal, ...rest }) {
      const { cwd } = await host.enter();
      for (const folder of (sandboxed && state) || []) await mkdir(folder, { recursive: true }).catch(() => {});
      const own = stopper(processes.signal);
      const end = (): void => own.stop(stopped('its job has ended'));
      if (signal?.aborted) end();
      signal?.addEventListener('abort', end);
      const command = {
        ...rest,
        argv,
        worktree: workspace.worktree,
        sandbox: sandboxed ? mountsOf(policy, workspace, machine, { state, readOnly }) : undefined,
        state,
        cwd,
        env: {
          ...withoutSecrets(machine.env, secrets, keys),
          ...job.env,
          ...env,
          ...nestedEnv(policy, context.left, context.ledger),
        },
        signal: own.signal,
      };
      const exit = launchOn(machine, command, launchAgent).finally(() => {
        own.close();
        signal?.removeEventListener('abort', end);
        running.delete(exit);
      });
      running.add(exit);
      // Runtimes quote the end of it, and part of a secret could no longer be masked.
      return exit.then((ended) => ({ ...ended, stderr: context.mask(ended.stderr) }));
    },
  };

  try {
    return await runAgent(job, host);
  } finally {
    processes.stop(stopped('its job has ended'));
    processes.close();
    await Promise.allSettled([entering, ...running]);
    if (workspace !== context.workspace) await workspace.worktree?.release();
  }
}
