import { mkdir } from 'node:fs/promises';
import { repeatWatch } from '../../policy/loops.ts';
import { boundsEnv } from '../../policy/nesting.ts';
import { withoutSecrets } from '../../policy/secrets.ts';
import { launchAgent } from '../../process/exec.ts';
import { inSandbox } from '../../process/sandbox.ts';
import { runAgent } from '../../runtimes/index.ts';
import type { AgentJob, Answer, Folders, Host } from '../../runtimes/types.ts';
import { childSignal } from '../signals.ts';
import { workspaceOf } from '../worktrees.ts';
import { cachesOf, mountsFor } from './mounts.ts';
import type { Machine, Site } from './types.ts';

/** Runs an agent on this machine, within the bounds of its mode and the sandbox. */
export async function hostAgent(job: AgentJob, site: Site, machine: Machine): Promise<Answer> {
  const { readonly } = job.agent;
  const admin = site.bounds.mode === 'admin';
  const sandboxed = machine.sandboxed && !admin;
  // Ends what the runtime left running, such as an MCP server.
  const processes = childSignal(site.signal);
  const running = new Set<Promise<unknown>>();
  let { workspace } = site;
  let entering: Promise<Folders> | undefined;
  let temp: string | undefined;

  const keys = Object.values(job.providers).map(({ apiKeyEnv }) => apiKeyEnv);

  const enter = async (): Promise<Folders> => {
    if (readonly && workspace.checkout) workspace = workspaceOf(await workspace.checkout.fork(), true);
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
    sandboxed,
    admin,
    protectedPaths: machine.protectedPaths,
    env: { ...machine.env, ...job.env },
    signal: site.signal,
    budget: site.budget,
    tool: site.tool,
    warn: site.warn,
    mask: site.mask,
    dispatch: site.dispatch,
    toolResult: repeatWatch(),
    tempDir: () => (temp ??= machine.tempDir()),
    async spawn({ argv, env, secrets, writable: state, readOnly, signal, ...rest }) {
      const { cwd } = await host.enter();
      for (const folder of (sandboxed && state) || []) await mkdir(folder, { recursive: true }).catch(() => {});
      const own = childSignal(processes.signal);
      const end = (): void => own.abort({ status: 'stopped' });
      if (signal?.aborted) end();
      signal?.addEventListener('abort', end);
      const exit = launchAgent({
        ...rest,
        argv: sandboxed
          ? inSandbox(argv, cwd, mountsFor(workspace, machine, { writes: !readonly, state, readOnly }))
          : argv,
        cwd,
        env: { ...withoutSecrets(machine.env, secrets, keys), ...job.env, ...env, ...boundsEnv(site.bounds) },
        signal: own.signal,
      }).finally(() => {
        own.close();
        signal?.removeEventListener('abort', end);
        running.delete(exit);
      });
      running.add(exit);
      // Runtimes quote the end of it, and part of a secret could no longer be masked.
      return exit.then((ended) => ({ ...ended, stderr: site.mask(ended.stderr) }));
    },
  };

  try {
    return await runAgent(job, host);
  } finally {
    processes.abort({ status: 'stopped' });
    processes.close();
    await Promise.allSettled([entering, ...running]);
    if (workspace !== site.workspace) await workspace.worktree?.release();
  }
}
