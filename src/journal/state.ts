import { UserError } from '../core/errors.ts';
import type { Amount } from '../core/usage.ts';
import { addTo, addUnder, emptyTally, type Tally } from '../core/usage.ts';
import type { Entry, Outcome, Source, Status, StepInfo } from './events.ts';

export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;
export type RunStatus = Status | 'running' | 'interrupted';
export type StepStatus = RunStatus | 'skipped' | 'pending';

export interface Job extends Pick<EntryOf<'job.start'>, 'role' | 'text' | 'agent' | 'runtime' | 'model'> {
  status: RunStatus;
  start: number;
  end?: number;
  reason?: string;
  output?: string;
  stderr?: string;
  tools: { name: string; input: string; time: number }[];
}

/** One time that a step ran. A resume or a revision may run it again. */
interface Take {
  status: StepStatus;
  /** The entry that ended or reused it. */
  seq?: number;
  start?: number;
  end?: number;
  outcome?: Outcome;
  /** How many items an `each` has. */
  items?: number;
  /** Use `childrenOf` for the order of the plan. */
  children?: Set<Step>;
}

export interface Step extends StepInfo, Take {
  /** The last session, from 1, that started, ended or reused it. */
  session: number;
  reused?: boolean;
  earlier?: Take[];
  /** Those of earlier sessions too. */
  jobs: Job[];
  /** All that it and the steps inside it have used, in every session. */
  usage?: Tally;
}

export interface RunState {
  id: string;
  team: string;
  source?: Source;
  status: RunStatus;
  /** When its first session began, and the time of its latest entry. */
  start: number;
  time: number;
  /** Milliseconds spent running: the time between sessions is left out. */
  elapsed: number;
  sessions: number;
  /** The times between sessions. */
  gaps: { from: number; to: number }[];
  /** The latest session, and its end if it has had one. */
  session?: EntryOf<'session'>;
  end?: EntryOf<'end'>;
  /** Some session took its answers from a script. */
  scripted: boolean;
  /** The team's top-level steps. */
  top: Step[];
  /** Every step that the run has ever had, by path. */
  steps: Map<string, Step>;
  usage: Tally;
  /** By the path that the usage was reported under, so these add up to `usage`. */
  byStep: Map<string, Tally>;
  byAgent: Map<string, Tally>;
  byModel: Map<string, Tally>;
  /** The holds that are open. */
  holds: Map<number, { path: string; agent?: string; amount: Amount }>;
  kept: EntryOf<'kept'>[];
  changes: EntryOf<'change'>[];
  decisions: EntryOf<'decision'>[];
  notes: EntryOf<'note'>[];
}

export function replay(entries: Entry[]): RunState {
  const state: RunState = {
    ...{ id: '', team: '', status: 'running', start: 0, time: 0, elapsed: 0, sessions: 0, scripted: false },
    ...{ top: [], gaps: [], steps: new Map(), kept: [], changes: [], decisions: [], notes: [] },
    ...{ usage: emptyTally(), byStep: new Map(), byAgent: new Map(), byModel: new Map(), holds: new Map() },
  };
  for (const entry of entries) {
    try {
      apply(state, entry);
    } catch {
      throw new UserError(
        `the journal of run ${state.id} is damaged at line ${entry.seq}: a field is wrong or missing`,
      );
    }
  }
  return state;
}

/** Brings `state` up to date with one more entry. */
export function apply(state: RunState, entry: Entry): void {
  const { time } = entry;
  state.start ||= time;
  state.time ||= time;
  const step = 'path' in entry && entry.path !== undefined ? state.steps.get(entry.path) : undefined;
  const job = step?.jobs.at(-1);
  switch (entry.type) {
    case 'run':
      Object.assign(state, { id: entry.id, team: entry.team, source: entry.source });
      break;
    case 'session':
      closeOpenSteps(state, 'interrupted');
      if (state.sessions) state.gaps.push({ from: state.time, to: time });
      else state.start = time;
      Object.assign(state, { status: 'running', session: entry, end: undefined, sessions: state.sessions + 1, time });
      state.scripted ||= entry.scripted === true;
      state.top = entry.steps.map((info) => stepOf(state, info));
      break;
    case 'step.start':
      restart(enter(state, stepOf(state, entry)), time);
      break;
    case 'step.end': {
      const ended = stepOf(state, entry);
      if (ended.status !== 'running') restart(enter(state, ended), undefined);
      const { outcome, seq } = entry;
      // A group whose work only had to land is not run again, and so names no steps.
      if (outcome.inner) ended.children ??= ended.earlier?.findLast(({ children }) => children)?.children;
      Object.assign(ended, { status: outcome.status, end: time, outcome, seq });
      if (outcome.status === 'succeeded') supersede(state, entry.path);
      break;
    }
    case 'step.reuse':
      if (!step) break;
      if (entry.of) rewind(step, entry.of);
      shelve(enter(state, step));
      Object.assign(step, { reused: true, seq: entry.seq });
      for (const { path, seq } of step.outcome?.revised ?? []) rewind(state.steps.get(path) as Step, seq);
      break;
    case 'items':
      if (step) step.items = entry.items.length;
      break;
    case 'job.start': {
      const { role, text, agent, runtime, model } = entry;
      step?.jobs.push({ role, text, agent, runtime, model, status: 'running', start: time, tools: [] });
      break;
    }
    case 'job.end': {
      const { status, reason, output, stderr } = entry;
      if (job) Object.assign(job, { status, reason, output, stderr, end: time });
      break;
    }
    case 'tool':
      job?.tools.push({ name: entry.name, input: entry.input, time });
      break;
    case 'hold':
      if (entry.amount) state.holds.set(entry.hold, { path: entry.path, agent: entry.agent, amount: entry.amount });
      else state.holds.delete(entry.hold);
      break;
    case 'usage':
      charge(state, entry);
      break;
    case 'kept':
      state.kept = [...state.kept.filter(({ ref }) => !ref || ref !== entry.ref), entry];
      break;
    case 'change':
      // A group of landings is cancelled last first.
      if (entry.cancels) state.changes.pop();
      else state.changes.push(entry);
      break;
    case 'decision':
      state.decisions.push(entry);
      break;
    case 'note':
      state.notes.push(entry);
      break;
    case 'end':
      if (entry.status === 'succeeded') supersede(state, '');
      closeOpenSteps(state, entry.status === 'stopped' ? 'stopped' : 'interrupted');
      state.elapsed += Math.max(0, time - state.time);
      Object.assign(state, { status: entry.status, end: entry, time });
  }
  // A resume settles the holds of a dead session long after its last sign of life.
  const settling = entry.type === 'hold' || (entry.type === 'usage' && entry.estimated);
  if (state.end || settling) return;
  state.elapsed += Math.max(0, time - state.time);
  state.time = time;
}

/** Work that an earlier session kept is no longer wanted once its step has succeeded. Its ref stays. */
function supersede(state: RunState, path: string): void {
  const since = state.session?.seq ?? 0;
  if (state.sessions > 1) state.kept = state.kept.filter((kept) => kept.path !== path || kept.seq > since || !kept.ref);
}

/** For a run whose process has died: nothing in it is running, and what it had set aside counts as spent. */
export function interrupt(state: RunState): void {
  closeOpenSteps(state, 'interrupted');
  state.status = 'interrupted';
  for (const { path, agent, amount } of state.holds.values()) {
    const usage = { inputTokens: amount.tokens ?? 0, outputTokens: 0, costUsd: amount.usd };
    charge(state, { path, agent, usage, estimated: true });
  }
  state.holds.clear();
}

export const childrenOf = (step: Step): Step[] =>
  [...(step.children ?? [])].sort((a, b) => (a.order ?? 0) - (b.order ?? 0));

/** These steps and all inside them, in the order of the plan. */
export const flatten = (steps: Step[]): Step[] => steps.flatMap((step) => [step, ...flatten(childrenOf(step))]);

export const parentOf = (state: RunState, step: Step): Step | undefined =>
  step.parent === undefined ? undefined : state.steps.get(step.parent);

function stepOf(state: RunState, { path, parent, id, kind, agent, needs, order, findings }: StepInfo): Step {
  const info = { path, parent, id, kind, agent, needs, order, findings };
  const known = state.steps.get(path);
  if (known) return Object.assign(known, info);
  const step: Step = { ...info, status: 'pending', session: 0, jobs: [] };
  state.steps.set(path, step);
  if (parent === undefined) state.top.push(step);
  return step;
}

/** Puts a step in this session's tree. */
function enter(state: RunState, step: Step): Step {
  const parent = parentOf(state, step);
  if (parent) parent.children = (parent.children ?? new Set()).add(step);
  step.session = state.sessions;
  return step;
}

/** The steps inside it join it again as they are started or reused. */
function restart(step: Step, start: number | undefined): void {
  shelve(step);
  Object.assign(step, takeOf({ status: 'running', start }), { reused: false });
}

function takeOf({ status, seq, start, end, outcome, items, children }: Take): Take {
  return { status, seq, start, end, outcome, items, children };
}

function shelve(step: Step): void {
  if (step.status !== 'pending') step.earlier = [...(step.earlier ?? []), takeOf(step)];
}

/** Puts a step, and all inside it, back as they stood at an entry: an edit to the team may have been undone since. */
function rewind(step: Step, seq: number): void {
  const takes = [...(step.earlier ?? []), step].filter((each) => each.seq !== undefined && each.seq <= seq);
  const take = takes.sort((a, b) => (a.seq ?? 0) - (b.seq ?? 0)).at(-1);
  if (take && take !== step) {
    shelve(step);
    Object.assign(step, take);
  }
  for (const child of step.children ?? []) rewind(child, seq);
}

function closeOpenSteps(state: RunState, status: RunStatus): void {
  for (const step of state.steps.values()) {
    for (const open of [step, ...step.jobs]) {
      if (open.status === 'running') Object.assign(open, { status, end: state.time });
    }
  }
}

function charge(state: RunState, entry: Omit<EntryOf<'usage'>, 'type' | 'seq' | 'time'>): void {
  const usage = { ...entry.usage, estimatedUsd: (entry.estimated && entry.usage.costUsd) || 0 };
  let step = state.steps.get(entry.path);
  const job = step?.jobs.findLast(({ agent }) => agent);
  addTo(state.usage, usage);
  addUnder(state.byStep, entry.path, usage);
  addUnder(state.byAgent, entry.agent ?? job?.agent ?? 'unknown', usage);
  addUnder(state.byModel, entry.model ?? job?.model ?? job?.runtime ?? 'unknown', usage);
  for (; step; step = parentOf(state, step)) step.usage = addTo(step.usage ?? emptyTally(), usage);
}
