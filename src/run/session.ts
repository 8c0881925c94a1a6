/** One process's turn at a run: from the `session` entry to the `end`. */
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Account, ceilingOf } from '../admission/ledger.ts';
import { ErrorStreaks } from '../admission/loops.ts';
import { runtimes } from '../agents/index.ts';
import { messageOf } from '../errors.ts';
import type { Entry, Event, Status } from '../journal/events.ts';
import { type Journal, onStop } from '../journal/journal.ts';
import type { Secrets } from '../journal/secrets.ts';
import { identityOf } from '../process/identity.ts';
import { isInside, projectRoot } from '../project.ts';
import { StepCache } from './cache.ts';
import { Clock } from './clock.ts';
import type { Equipment } from './equip.ts';
import { History } from './history.ts';
import { withBudget } from './modifiers/budget.ts';
import { crashed } from './modifiers/record.ts';
import { runStep } from './pipeline.ts';
import type { Prepared } from './prepare.ts';
import { changesIn, packChanges, restoreCheckout } from './restore.ts';
import { infoOf } from './scheduler.ts';
import type { branch } from './signals.ts';
import { Slots } from './slots.ts';
import { runSteps, runTeam } from './steps/team.ts';
import type { Context, Decision, Done, Question, Run } from './types.ts';
import { inWorktree, keep } from './worktrees.ts';

const CLI_STAGGER = 150;

export interface SessionOptions {
  /** A ceiling that several runs share. */
  account?: Account;
  ask?(question: Question): Promise<Decision | undefined>;
  /** For a resume: the answer to what the run is paused at, and whether to take the checkout as it is. */
  answer?: Decision;
  asIs?: boolean;
}

export interface Session extends SessionOptions {
  prepared: Prepared;
  equipment: Equipment;
  journal: Journal;
  /** The entries of earlier sessions. */
  past: Entry[];
  secrets: Secrets;
  ending: ReturnType<typeof branch>;
}

function createRun({ prepared, equipment, journal, past, secrets, ending, answer, ask }: Session): Run {
  const { limits } = prepared.plan;
  const history = new History(past);
  const halt = (reason: string): void => ending.abort({ status: 'failed', fatal: true, reason });
  const decide = equipment.decisions?.(past);
  const emit = (event: Event): number => {
    try {
      return journal.append(event).seq;
    } catch (error) {
      halt(messageOf(error));
      return Number.POSITIVE_INFINITY;
    }
  };
  let nextLaunch = 0;
  return {
    id: journal.id,
    cwd: prepared.cwd,
    env: equipment.machine.env,
    limits,
    secrets,
    history,
    slots: new Slots(limits.concurrency),
    clock: new Clock(),
    streaks: new ErrorStreaks(),
    remote: prepared.remote,
    // What a remote agent did to protected paths never reaches the user's checkout.
    sandboxed: equipment.machine.sandboxed || prepared.remote,
    protectedPaths: prepared.protectedPaths,
    step: runStep,
    execute: equipment.executor(past, journal.state, emit),
    ready: equipment.ready,
    halt,
    async stagger(runtime, signal) {
      const gap = limits.stagger ?? (runtimes[runtime]?.cli ? CLI_STAGGER : 0);
      if (gap === 0) return;
      const wait = Math.max(0, nextLaunch - performance.now());
      nextLaunch = performance.now() + wait + gap;
      if (wait > 0) await sleep(wait, undefined, { signal }).catch(() => {});
    },
    ask: async (question) => (answer && question.awaited ? answer : (decide?.(question.path) ?? ask?.(question))),
    emit,
    commit(event) {
      journal.append(event);
      journal.sync();
    },
  };
}

function openAccount({ prepared, account }: Session, { history }: Run): Account {
  const { plan, outer } = prepared;
  const parent = new Account(outer.budget, { owner: 'the run that started this one', parent: account, implied: true });
  const ceiling = ceilingOf(plan.budget);
  const way = 'resume with a higher `--budget`, or raise `budget` in the team file';
  return new Account(ceiling, {
    owner: 'the run',
    way,
    parent,
    spent: history.spent(''),
    implied: ceiling !== plan.budget,
  });
}

/** Takes over from earlier sessions. Gives why the run cannot go on, if it cannot. */
async function recover(
  { equipment: { checkout }, journal, past, asIs = false }: Session,
  run: Run,
): Promise<string | undefined> {
  if (!checkout || !journal.dir || past.length === 0) return undefined;
  const { clearWorktrees } = await import('../workspace/index.ts');
  for (const { files, ref, worktree } of await clearWorktrees(checkout, journal.id)) {
    const message = `what an interrupted step had done${files.length ? ` to ${files.join(', ')}` : ''} is in ${ref ?? worktree}`;
    run.emit({ type: 'note', level: 'info', message });
  }
  const restored = await restoreCheckout(checkout, past, journal.dir, asIs);
  if ('refusal' in restored) return restored.refusal;
  const { files } = restored;
  if (files.length)
    run.emit({ type: 'note', level: 'info', message: `put back the run's changes to ${files.join(', ')}` });
  return undefined;
}

async function openCache({ prepared, equipment: { checkout } }: Session): Promise<StepCache | undefined> {
  const { plan, flags, nodes, root, cwd, protectedPaths } = prepared;
  if (!checkout || !(flags.cache || nodes.some((node) => node.cache))) return undefined;
  const { repo } = checkout;
  // What a team's own files say is in each step's key, so editing one prompt leaves the other steps cached.
  const own = plan.files.filter((file) => isInside(root, file)).map((file) => relative(root, file));
  const tree = flags.branch === undefined ? await checkout.snapshot() : await repo.headTree();
  const start = `${await repo.without(tree, [...own, ...protectedPaths])} ${relative(root, cwd)}`;
  return new StepCache(join(projectRoot(cwd), '.pancode', 'cache'), repo, start);
}

/** `--branch`: works in a worktree of HEAD, and commits the result. */
async function runOnBranch(name: string, context: Context): Promise<Done & { branch?: string }> {
  const { plan, vars, workspace, run, mode } = context;
  if (!workspace.checkout || mode === 'review') return runTeam(context);
  const { repo } = workspace.checkout;
  const head = await repo.headTree();
  const done = await inWorktree(context, runSteps, { base: head, tree: head });
  if (done.status !== 'succeeded') return keep(done, context);
  if (!done.pending) {
    run.emit({ type: 'note', level: 'warning', message: `nothing changed, so the branch ${name} was not made` });
    return done;
  }
  const subject = vars.task.trim().split('\n', 1)[0]?.slice(0, 72) || `Run ${plan.name}`;
  try {
    await repo.commitBranch(
      name,
      done.pending.tree,
      `${subject}\n\nMade by the pancode team ${plan.name}, run ${run.id}.`,
    );
    return { ...done, branch: name };
  } catch (error) {
    return keep({ ...done, ...crashed(error) }, context);
  }
}

async function work(session: Session, run: Run): Promise<Done & { branch?: string }> {
  const { plan, task, inputs, root, cwd, mode, outer, flags, refusal } = session.prepared;
  const reason = refusal ?? (await recover(session, run));
  if (reason) return { status: 'refused', reason };
  run.cache = await openCache(session);
  const context: Context = {
    run,
    plan,
    info: { path: '', id: plan.name, kind: 'team' },
    vars: { task, inputs, steps: () => undefined, last: () => undefined },
    followed: [],
    trail: { after: 0, changes: '' },
    workspace: { root, cwd, checkout: session.equipment.checkout, turn: new Slots(1) },
    account: openAccount(session, run),
    signal: session.ending.signal,
    mode,
    depth: outer.depth,
    ancestors: [],
    env: {},
    cache: Boolean(flags.cache),
    leases: [],
  };
  const { branch } = flags;
  return withBudget('the run', { time: plan.budget.time }, context, (timed) =>
    branch === undefined ? runTeam(timed) : runOnBranch(branch, timed),
  );
}

export async function conduct(session: Session): Promise<void> {
  const { prepared, equipment, journal, past, ending } = session;
  const { plan, mode, flags, nodes } = prepared;
  const run = createRun(session);
  const note = (level: 'info' | 'warning') => (message: string) => run.emit({ type: 'note', level, message });
  const confined = equipment.machine.sandboxed && mode !== 'admin';
  journal.append({
    type: 'session',
    pid: process.pid,
    identity: identityOf(process.pid) ?? '',
    mode,
    budget: ceilingOf(plan.budget),
    sandbox:
      !run.remote && nodes.some((node) => node.kind === 'agent') ? (confined ? 'bubblewrap' : 'none') : undefined,
    scripted: equipment.decisions ? true : undefined,
    flags: past.length ? flags : undefined,
    steps: plan.steps.map((node, order) => infoOf(node, order)),
  });
  [...equipment.notes].forEach(note('info'));
  [...new Set(prepared.warnings)].forEach(note('warning'));

  const changes: ReturnType<typeof changesIn> = [];
  if (equipment.checkout) journal.onEntry((entry) => changesIn(entry).map((change) => changes.push(change)));
  const unwatch = onStop(journal, () =>
    ending.abort({ status: 'stopped', reason: 'the run was stopped by `pancode stoprun`' }),
  );
  const done: Done & { branch?: string } = await work(session, run).catch(crashed);
  unwatch();

  if (done.status !== 'succeeded' && journal.dir && equipment.checkout && changes.length) {
    await packChanges(equipment.checkout.repo, changes, journal.dir, journal.state.sessions).catch((error) =>
      note('warning')(`this run can be resumed only in this clone: ${messageOf(error)}`),
    );
  }
  await equipment.close().catch((error) => note('warning')(messageOf(error)));
  // A run whose journal could not be written has failed, however its steps ended.
  const halted = ending.signal.reason?.fatal && done.status === 'succeeded' ? ending.signal.reason : undefined;
  const { status, reason } = halted ?? done;
  const end: Event = {
    type: 'end',
    status: status as Status,
    reason,
    text: (done.output as string | undefined) ?? '',
    contributions: done.contributions ?? [],
    files: equipment.checkout && (done.unlanded ? [] : (done.files ?? [])),
    branch: done.branch,
    tree: done.branch && done.pending?.tree,
  };
  try {
    journal.append(end);
  } catch (error) {
    run.emit({ ...end, status: 'failed', reason: messageOf(error) });
  }
}
