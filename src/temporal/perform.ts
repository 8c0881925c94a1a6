/** A worker's side of one job: a worktree, the local executor, and a report. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../core/errors.ts';
import type { UserCheckout, Worktree } from '../git/types.ts';
import { mapStrings } from '../journal/writer.ts';
import { openJobBudget } from '../models/job-budget.ts';
import { Account } from '../models/ledger.ts';
import { Secrets } from '../policy/secrets.ts';
import { hasSandbox } from '../process/sandbox.ts';
import { fillDeferred } from '../run/jobs/deferred.ts';
import { localExecutor } from '../run/jobs/local.ts';
import { shownInput } from '../run/jobs/run.ts';
import type { Job, Machine } from '../run/jobs/types.ts';
import { checkoutAt, machineFor } from '../run/machine.ts';
import { workspaceOf } from '../run/worktrees.ts';
import { chooseRuntime } from '../runtimes/choose.ts';
import type { Answer } from '../runtimes/types.ts';
import type { Order, Project, Report } from './types.ts';

/** What a worker holds for one run. */
export interface Bench {
  checkout: UserCheckout;
  machine: Machine;
  close(): Promise<void>;
}

export async function openBench(root: string, project: Project, signal: AbortSignal): Promise<Bench> {
  const { env } = process;
  const { head, prefix, settings, protectedPaths } = project;
  const cwd = join(root, prefix);
  mkdirSync(cwd, { recursive: true });
  // Under the run's own id, a runner in the same clone would take these worktrees for leftovers.
  const checkout = await checkoutAt(cwd, 'worker', settings, env, new Secrets(env), signal);
  if (head) await checkout.startAt(head);
  const sandboxed = hasSandbox(env);
  return { checkout, ...machineFor({ env, sandboxed, root, protectedPaths }, cwd, settings, checkout) };
}

export async function perform(order: Order, bench: Bench, worker: string, signal: AbortSignal): Promise<Report> {
  const { path, tree, allowance } = order;
  const { checkout, machine } = bench;
  const secrets = new Secrets(machine.env);
  const { mask } = secrets;
  const log: Pick<Report, 'usage' | 'tools' | 'warnings' | 'notes'> = { usage: [], tools: [], warnings: [], notes: [] };
  const warn = (message: string): void => void log.warnings.push(mask(message));
  const way = 'give the agent a `budget` of its own, or resume with a higher `--budget`';
  const account = new Account(allowance, { owner: "the step's allowance", way, implied: !order.needsPrice });
  const budget = openJobBudget({
    account,
    signal,
    own: allowance,
    workers: 1,
    onHold() {},
    onUsage: (usage, { model, estimated }) => log.usage.push([usage, model, estimated]),
  });

  function ready(job: Job): Job {
    const env = fillDeferred(job.env, machine.env, secrets, (name) => warn(`${name} is not set on worker ${worker}`));
    if (job.kind === 'script') return { ...job, env };
    secrets.noticeKeys(job.providers, machine.env);
    const wanted = { ...job.agent, runtime: job.agent.runtime || undefined };
    const { agent, chosen } = chooseRuntime(wanted, job.providers, machine.env);
    const confined = machine.sandboxed && order.bounds.mode !== 'admin';
    const notes = [chosen, confined ? 'agents are sandboxed by bubblewrap' : 'agents run without a sandbox'];
    log.notes.push(...notes.flatMap((note) => (note ? [`worker ${worker}: ${note}`] : [])));
    return { ...job, agent, env };
  }

  let worktree: Worktree | undefined;
  let answer: Answer;
  try {
    const job = ready(order.job);
    worktree = await checkout.fork({ tree });
    answer = await localExecutor(machine)(job, {
      path,
      key: () => path,
      workspace: workspaceOf(worktree),
      bounds: { ...order.bounds, left: account.left },
      signal,
      budget,
      mask,
      warn,
      tool: (name, input) => void log.tools.push([name, shownInput(input, mask)]),
      dispatch: async () => ({ ok: false, text: 'an agent on a worker cannot dispatch others' }),
    });
  } catch (error) {
    answer = { status: 'failed', text: '', fatal: 'error', reason: `worker ${worker}: ${messageOf(error)}` };
  }
  const interrupted = signal.aborted;
  budget.close();

  const change = { base: tree, tree };
  try {
    const reads = order.job.kind === 'agent' && order.job.agent.readonly;
    if (worktree && !reads) change.tree = await worktree.capture();
    await worktree?.release();
  } catch (error) {
    await worktree?.abandon();
    const reason = `${messageOf(error)}; its work is in ${worktree?.root} on worker ${worker}`;
    answer = { ...answer, status: 'failed', reason };
  }
  return { ...log, answer: mapStrings(answer, mask), change, interrupted };
}
