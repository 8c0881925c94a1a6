/** One process's stretch of a run: it journals its start, runs the tree of steps, and journals how that ended. */
import { messageOf } from '../core/errors.ts';
import { ROOT } from '../core/path.ts';
import type { Stopper } from '../core/signals.ts';
import { crashed, isProblem, refused, SUCCEEDED, stopped } from '../core/verdict.ts';
import type { EntryOf, Event } from '../journal/events.ts';
import { startHeartbeat } from '../journal/heartbeat.ts';
import { type Journal, onStop } from '../journal/journal.ts';
import { Account, ceilingOf } from '../models/ledger.ts';
import { lowerRun } from '../plan/lower.ts';
import type { Node } from '../plan/nodes.ts';
import { agentsOf } from '../plan/walk.ts';
import type { Admission } from '../policy/admit.ts';
import type { Secrets } from '../policy/secrets.ts';
import { identityOf } from '../process/identity.ts';
import { keepArtifacts, openArtifacts } from './artifacts.ts';
import { landedIn } from './commits.ts';
import type { Decision } from './executors/types.ts';
import { spentBy } from './limits.ts';
import { Ownership } from './ownership.ts';
import { packChanges } from './packs.ts';
import type { Ask } from './questions.ts';
import type { Resources } from './resources.ts';
import { type Names, type Result, resultOf } from './result.ts';
import { inOrder, takeOver } from './resume.ts';
import { Run } from './run.ts';
import { Slots } from './slots.ts';
import { type Handler, type Input, infoOf, Step } from './step.ts';
import { StepCache } from './step-cache.ts';

export interface SessionOptions {
  /** A ceiling that several runs share. */
  account?: Account;
  ask?: Ask;
  /** For a resume: the answer to what the run is paused at, and whether to take the checkout as it is. */
  answer?: Decision;
  asIs?: boolean;
}

interface Session extends SessionOptions {
  admission: Admission;
  names: Names;
  resources: Resources;
  journal: Journal;
  secrets: Secrets;
  ending: Stopper;
}

const FIRST: Input = {
  trail: { after: 0, changes: '' },
  followed: [],
  after: [],
  tries: [],
  feedback: undefined,
  lastRound: undefined,
};

/** Each kind of node is run by the default export of the file of its name. */
const execute: Handler<Node> = (node, step, input) => {
  const { default: handler }: { default: Handler<Node> } = require(`./nodes/${node.kind}.ts`);
  return handler(node, step, input);
};

function openAccount({ admission, account, journal }: Session): Account {
  const { plan, outerBudget } = admission;
  const parent = new Account(outerBudget, { owner: 'the run that started this one', parent: account, implied: true });
  const ceiling = ceilingOf(plan.budget);
  const way = 'resume with a higher `--budget`, or raise `budget` in the team file';
  const spent = spentBy(journal.state);
  return new Account(ceiling, { owner: 'the run', way, parent, spent, implied: ceiling !== plan.budget });
}

async function runSteps(session: Session, run: Run): Promise<Result> {
  const { admission, names, journal, ending, asIs = false } = session;
  const { plan, root, cwd, bounds, flags } = admission;
  const { checkout } = session.resources;
  const resumed = run.state.sessions > 1;
  const lands = flags.branch === undefined && bounds.mode !== 'review';
  if (checkout && lands)
    run.ownership = new Ownership(checkout, run.state, (event) => run.emit(event), asIs ? run.state.seq : 0);
  const refusal =
    admission.refusal ??
    (await run.ownership?.begin(asIs)) ??
    (resumed && checkout && journal.dir && (await takeOver(run, checkout, journal.dir, asIs)));
  if (refusal) return resultOf(refused(refusal));
  if (checkout && admission.caches) run.cache = await StepCache.open(admission, checkout);
  if (checkout && cwd !== root) run.inIgnoredFolder = await (await import('../git/head.ts')).isIgnored(checkout);

  const workspace = { root, cwd, checkout, throwaway: false, settings: plan.workspace, turn: new Slots(1) };
  const slots = new Slots(plan.limits.concurrency);
  const context = {
    plan,
    names,
    env: {},
    unexpanded: () => ({}),
    workspace,
    bounds,
    account: openAccount(session),
    slots,
    leases: [],
  };
  const lowering = {
    plan,
    mode: bounds.mode,
    git: checkout !== undefined,
    cache: Boolean(flags.cache),
    ignored: run.inIgnoredFolder,
  };
  return Step.root(run, execute, context, ending).enter(
    lowerRun({ ...lowering, where: 'checkout' }, flags.branch),
    FIRST,
  );
}

async function withArtifacts({ names, journal }: Session, run: Run, work: () => Promise<Result>): Promise<Result> {
  const folder = names.run.artifacts;
  openArtifacts(folder, journal.dir);
  try {
    return await work();
  } finally {
    try {
      keepArtifacts(folder, journal.dir);
    } catch (error) {
      run.note('warning', `the artifacts could not be kept with the run, and are in ${folder}: ${messageOf(error)}`);
    }
  }
}

function startOf({ admission, resources, journal }: Session): Event {
  const { plan, bounds, flags, sandboxed } = admission;
  const [agent] = resources.remote ? [] : agentsOf(plan);
  return {
    type: 'session',
    pid: process.pid,
    identity: identityOf(process.pid) ?? '',
    mode: bounds.mode,
    budget: ceilingOf(plan.budget),
    sandbox: agent && (sandboxed && bounds.mode !== 'admin' ? 'bubblewrap' : 'none'),
    scripted: resources.decisions ? true : undefined,
    flags: journal.state.sessions ? flags : undefined,
    steps: plan.steps.map((step, order) => infoOf({ path: ROOT, id: '' }, { type: 'step', id: step.id }, step, order)),
  };
}

type Changed = Pick<EntryOf<'end'>, 'files' | 'added' | 'deleted'>;

/** What the run has changed, in the checkout or on its branch. */
async function changedBy({ state, resources }: Run, { value, edits }: Result): Promise<Changed> {
  const { checkout } = resources;
  if (!checkout) return {};
  const onBranch = state.branch && value.branch?.name === state.branch.name;
  if (edits.files.length === 0 || (edits.state === 'kept' && !onBranch)) return { files: [] };
  const { firstTree: base } = state.checkout;
  const changes = onBranch && base ? [{ base, tree: state.branch?.tree as string }] : inOrder(landedIn(edits));
  const kinds = await checkout.repo.kindsOf(changes).catch(() => undefined);
  const those = (kind: string): string[] => edits.files.filter((file) => kinds?.get(file) === kind);
  return { files: edits.files, added: those('added'), deleted: those('deleted') };
}

function endOf(run: Run, { verdict, value }: Result, changed: Changed): Event & { type: 'end' } {
  const answers = value.contributions.filter(({ leader }) => !leader);
  return {
    type: 'end',
    // A run whose journal could not be written has failed, however its steps ended.
    ...(isProblem(verdict) ? { ...verdict, outranks: undefined } : (run.halted ?? SUCCEEDED)),
    text: (value.output as string | undefined) ?? '',
    contributions: answers.map(({ agent, text }) => ({ agent, text })),
    ...changed,
  };
}

export async function runSession(session: Session): Promise<void> {
  const { admission, resources, journal, ending, answer } = session;
  const decide = resources.decisions?.(journal.state);
  let unused = answer;
  const ask: Ask = async (question) => {
    const given = unused;
    const fits = question.awaited && (given?.decision === 'answer') === (question.kind === 'ask');
    if (!given || !fits) return decide?.(question) ?? session.ask?.(question);
    // Text answers one question, and a decision every gate that waits.
    if (question.kind === 'ask') unused = undefined;
    return given;
  };
  const run = new Run(journal, ending, resources, session.secrets, ask);
  const endHeartbeat = startHeartbeat(resources.checkout && journal.dir, journal.append(startOf(session)).seq);
  for (const note of resources.notes) run.note('info', note);
  for (const warning of new Set(admission.warnings)) run.note('warning', warning);

  const unwatch = onStop(journal, () => ending.stop(stopped('the run was stopped by `pancode stoprun`')));
  const result = await withArtifacts(session, run, () => runSteps(session, run)).catch((error) =>
    resultOf(crashed(error)),
  );
  unwatch();
  endHeartbeat();

  const changed = await changedBy(run, result);
  if (resources.checkout) {
    await packChanges(journal, resources.checkout.repo).catch((error) =>
      run.note('warning', `this run can be resumed or undone only in this clone: ${messageOf(error)}`),
    );
  }
  await resources.close().catch((error) => run.note('warning', messageOf(error)));
  const end = endOf(run, result, changed);
  try {
    journal.append(end);
  } catch (error) {
    run.emit({ ...end, ...crashed(error) });
  }
}
