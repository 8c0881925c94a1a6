import { messageOf } from '../core/errors.ts';
import type { Entry, Event, Status } from '../journal/events.ts';
import { type Journal, onStop } from '../journal/journal.ts';
import { type Account, ceilingOf } from '../models/ledger.ts';
import type { Secrets } from '../policy/secrets.ts';
import { identityOf } from '../process/identity.ts';
import { openCache } from './cache.ts';
import type { Equipment } from './equip.ts';
import { withBudget } from './modifiers/budget.ts';
import { runOnBranch } from './on-branch.ts';
import { crashed } from './outcome.ts';
import type { Prepared } from './prepare.ts';
import { changesIn, packChanges, recover } from './restore.ts';
import { infoOf } from './scheduler.ts';
import { createRun, openAccount } from './shared.ts';
import type { childSignal } from './signals.ts';
import { Slots } from './slots.ts';
import { runTeam } from './steps/team.ts';
import type { Context, Decision, Done, Question, Run } from './types.ts';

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
  ending: ReturnType<typeof childSignal>;
}

async function work(session: Session, run: Run): Promise<Done & { branch?: string }> {
  const { plan, task, inputs, root, cwd, mode, outer, flags, refusal } = session.prepared;
  const reason = refusal ?? (await recover(session, run));
  if (reason) return { status: 'refused', reason };
  run.cache = await openCache(session.prepared, session.equipment.checkout);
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
  for (const note of equipment.notes) run.note('info', note);
  for (const warning of new Set(prepared.warnings)) run.note('warning', warning);

  const changes: ReturnType<typeof changesIn> = [];
  if (equipment.checkout) journal.onEntry((entry) => changesIn(entry).map((change) => changes.push(change)));
  const unwatch = onStop(journal, () =>
    ending.abort({ status: 'stopped', reason: 'the run was stopped by `pancode stoprun`' }),
  );
  const done: Done & { branch?: string } = await work(session, run).catch(crashed);
  unwatch();

  if (done.status !== 'succeeded' && journal.dir && equipment.checkout && changes.length) {
    await packChanges(equipment.checkout.repo, changes, journal.dir, journal.state.sessions).catch((error) =>
      run.note('warning', `this run can be resumed only in this clone: ${messageOf(error)}`),
    );
  }
  await equipment.close().catch((error) => run.note('warning', messageOf(error)));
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
