import type { Event } from '../../journal/events.ts';
import { openJobBudget } from '../../models/job-budget.ts';
import type { Answer } from '../../runtimes/types.ts';
import { hash } from '../keys.ts';
import { interruption } from '../signals.ts';
import type { Context, Done, Run } from '../types.ts';
import type { Job, Site } from './types.ts';

type Role = Extract<Event, { type: 'job.start' }>['role'];

const LONGEST_TOOL_INPUT = 2000;

export function shownInput(input: unknown, mask: Site['mask']): string {
  const shown = mask(typeof input === 'string' ? input : (JSON.stringify(input) ?? ''));
  return shown.length > LONGEST_TOOL_INPUT ? `${shown.slice(0, LONGEST_TOOL_INPUT)}…` : shown;
}

const unpriced = new WeakMap<Run, Set<string>>();

/** Once for each run and model. */
function warnUnpriced(run: Run, model: string): void {
  const known = unpriced.get(run) ?? new Set();
  if (known.has(model)) return;
  unpriced.set(run, known.add(model));
  const fix = 'set `budget.tokens`, or give it a `price` under `providers`';
  run.note('warning', `${model} has no known price, so no ceiling in USD holds it; ${fix}`);
}

/** Hands a job to the run's executor, journals it, and masks all that it gives back. */
export async function runJob(job: Job, context: Context, role: Role, parallel = true): Promise<Done> {
  const { run, account, signal, depth, workspace } = context;
  const { path } = context.info;
  const { mask } = run.secrets;
  if (signal.aborted) return interruption(signal);
  const agent = job.kind === 'agent' ? job.agent : undefined;
  const text = job.kind === 'agent' ? job.prompt : job.script;
  const watched = agent && !agent.readonly && agent.runtime !== 'function' ? workspace.checkout : undefined;
  // A step's first job starts from the snapshot that the step has taken.
  const base = watched && (context.feedback || context.attempt ? await watched.snapshot() : context.base);
  run.emit({ type: 'job.start', path, role, text, agent: agent?.name, runtime: agent?.runtime, model: agent?.model });

  const budget = openJobBudget({
    account,
    signal,
    own: agent?.budget,
    workers: parallel ? run.limits.concurrency : 1,
    onHold: (hold, amount) => run.emit({ type: 'hold', path, hold, agent: agent?.name, amount }),
    onUsage(usage, { model = agent?.model, estimated }) {
      run.emit({ type: 'usage', path, agent: agent?.name, model, usage, estimated });
      // Under a `usd` ceiling that the user wrote, a named model with no price is refused instead.
      if (usage.costUsd !== null || !usage.inputTokens || estimated || (model && account.needsPrice)) return;
      warnUnpriced(run, model ?? `the model of agent ${agent?.name}`);
    },
  });
  const mode = agent?.readonly ? 'review' : context.mode;
  const site: Site = {
    path,
    role,
    key: () => hash(role, job, context.trail.after, context.attempt),
    workspace,
    signal,
    budget,
    mask,
    bounds: { depth, maxDepth: run.limits.maxDepth, mode, left: account.left },
    tool: (name, input) => void run.emit({ type: 'tool', path, name, input: shownInput(input, mask) }),
    warn: (message) => run.note('warning', message, path),
    dispatch: async (tool, args) => (await import('../dispatch.ts')).dispatch(tool, args, { ...context, mode }),
  };
  let answer: Answer;
  try {
    answer = await run.clock.during('working', () => run.execute(job, site));
  } finally {
    budget.close();
  }

  const { conversation: session, exitCode } = answer;
  const done: Done = {
    status: answer.status,
    output: mask(answer.text),
    stderr: mask(answer.stderr ?? '') || undefined,
    session,
    exitCode,
  };
  if (answer.status === 'succeeded') done.denied = answer.denied;
  else Object.assign(done, { reason: mask(answer.reason), fatal: answer.fatal && true });
  // A program that is told to end may exit with 0 all the same.
  if (signal.aborted) Object.assign(done, interruption(signal));
  const { status, reason, output, stderr } = done;
  // If this snapshot cannot be taken, the step's own fails too, and says why.
  const tree = await watched?.snapshot().catch(() => undefined);
  const change = base && tree ? { base, tree } : undefined;
  run.emit({
    type: 'job.end',
    path,
    status: status as Answer['status'],
    reason,
    output: output as string,
    stderr,
    change,
  });
  if (done.fatal && !signal.aborted) run.halt(`${path}: ${reason}`);
  return done;
}
