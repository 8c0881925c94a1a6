/** What each agent of a run said and did, in the form in which a run that never stopped would have asked for it. */

import type { Change } from '../git/types.ts';
import type { Entry } from '../journal/events.ts';
import { childrenOf, flatten, type RunState, type Step } from '../journal/state.ts';

export interface Recorded {
  text?: unknown;
  fail?: string;
  change?: Change;
  after?: string[];
  /** The entry, and the session, at which it started. */
  seq: number;
  session: number;
  /** Its step then succeeded. */
  passed?: boolean;
}

/** An agent's own answer and edits cover the work of those that it dispatched. */
export const isDispatched = (path: string): boolean =>
  /\/(dispatch_agent|batch_dispatch|dispatch_chain)-\d+/.test(path);

export const attemptsOf = (step: Step): Step[] => childrenOf(step).filter(({ path }) => /~\d+$/.test(path));

function jobsOf(entries: Entry[]): Map<string, Recorded[]> {
  const jobs = new Map<string, Recorded[]>();
  const open = new Map<string, Recorded>();
  /** The checkout before a step wrote in it, until that step succeeds. */
  const unfinished = new Map<string, { base: string; session: number }>();
  let [session, revised] = [0, 0];
  const add = (path: string, job: Recorded): Recorded => {
    // A step that a resume did again has only its new answers, unless it was asked for a revision.
    const counts = (old: Recorded) => old.session === session || (old.passed && old.seq < revised);
    jobs.set(path, [...(jobs.get(path) ?? []).filter(counts), job]);
    return job;
  };
  for (const entry of entries) {
    if (entry.type === 'session') session++;
    if (!('path' in entry) || entry.path === undefined || isDispatched(entry.path)) continue;
    const { path, seq } = entry;
    const job = open.get(path);
    if (entry.type === 'decision' && entry.decision === 'revise') revised = seq;
    else if (entry.type === 'write' && !unfinished.has(path)) unfinished.set(path, { base: entry.base, session });
    else if (entry.type === 'job.start' && entry.agent) open.set(path, add(path, { seq, session }));
    else if (entry.type === 'job.end' && job?.session === session) {
      const left = unfinished.get(path);
      // What an earlier session left in the checkout is part of this answer's work.
      const carried = left && left.session < session && entry.change && { ...entry.change, base: left.base };
      if (carried) unfinished.delete(path);
      Object.assign(job, { text: entry.output, fail: entry.reason, change: carried || entry.change });
      open.delete(path);
    } else if (entry.type === 'step.end' && entry.outcome.status === 'succeeded') {
      const { cached, output, changes } = entry.outcome;
      if (entry.kind === 'agent' && cached && !jobs.has(path))
        add(path, { seq, session, text: output, change: changes?.[0] });
      for (const each of jobs.get(path) ?? []) each.passed = true;
      unfinished.delete(path);
    }
  }
  return jobs;
}

/** With no judge, the first attempt to pass wins. The others are made to wait for it. */
function holdLosers(jobs: Map<string, Recorded[]>, step: Step): void {
  const attempts = attemptsOf(step).filter(({ status }) => status !== 'failed');
  const [winner] = attempts
    .filter(({ status }) => status === 'succeeded')
    .sort((a, b) => Number(a.seq) - Number(b.seq));
  if (!winner || childrenOf(step).some(({ path }) => path.endsWith('~judge'))) return;
  for (const { path, kind } of flatten(attempts.filter((attempt) => attempt !== winner)))
    if (kind === 'agent') jobs.set(path, [{ seq: 0, session: 0, after: [winner.path] }]);
}

/** Work that met a conflict is made to wait for the work that got there first. */
function holdConflicts(jobs: Map<string, Recorded[]>, entries: Entry[], { steps }: RunState): void {
  const results = entries.filter((entry) => entry.type === 'result');
  const last = new Map(results.map((result) => [result.path, result]));
  const landed = [...last.values()].filter(({ path }) => steps.get(path)?.status === 'succeeded');
  for (const { path, seq } of results) {
    const step = steps.get(path) as Step;
    const redone = entries.find((entry) => entry.seq > seq && entry.type === 'note' && entry.path === path);
    if (!redone && step.status === 'succeeded') continue;
    const own = flatten([step]).flatMap((inner) => jobs.get(inner.path) ?? []);
    const job = own.sort((a, b) => a.seq - b.seq).findLast((each) => each.seq < seq);
    const first = landed.filter((other) => other.seq < seq && Number(steps.get(other.path)?.seq) > Number(job?.seq));
    const after = first.map((other) => other.path).filter((other) => other !== path);
    if (job && after.length) job.after = after;
  }
}

export function recordingOf(entries: Entry[], state: RunState): Map<string, Recorded[]> {
  const jobs = jobsOf(entries);
  holdConflicts(jobs, entries, state);
  for (const step of flatten(state.top)) holdLosers(jobs, step);
  return jobs;
}
