/**
 * Gets an agent's job done though its provider is out: by a standby, or after the wait for its quota.
 *
 * - Each start goes to the first agent whose provider is not known to be out, so the first is used again once it is back.
 * - Whoever goes on does so in the same files.
 * - A step that waits holds its worktree and nothing else, and the wait counts against no timeout.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { isProblem, type Problem } from '../core/verdict.ts';
import { prompt } from '../language/prompts.ts';
import type { Agent } from '../plan/types.ts';
import type { AgentJob } from '../runtimes/types.ts';
import type { JobResult } from './job.ts';
import { isOutage, type Outage } from './outages.ts';
import { resultOf } from './result.ts';
import type { Step } from './step.ts';

/** A timer stands still while the machine sleeps, and a quota's time does not. */
const LOOK_EVERY_MS = 30_000;

export interface Candidate {
  planned: Agent;
  job: AgentJob;
}

const nameOf = ({ job: { agent } }: Candidate): string => [agent.runtime, agent.model].filter(Boolean).join(' ');

/** `conversation` is that which this very agent had when it was cut short. */
function goingOn(job: AgentJob, conversation: string | undefined): AgentJob {
  const note = prompt('work-so-far');
  const followUp = conversation === undefined ? undefined : { conversation, prompt: note };
  return { ...job, prompt: `${job.prompt}\n\n${note}`, followUp };
}

async function waitUntil(until: number, name: string, step: Step): Promise<void> {
  const { run, path } = step;
  const { signal, leases, seatLease, timeouts } = step.context;
  run.noteOnce('info', `waiting for the quota of ${name}; going on at ${new Date(until).toString().slice(0, 33)}`);
  run.emit({ type: 'wait', path, until });
  const resumes = timeouts.map((timeout) => timeout.pause());
  async function wait(): Promise<void> {
    while (Date.now() < until && !signal.aborted)
      await sleep(Math.min(until - Date.now(), LOOK_EVERY_MS), undefined, { signal }).catch(() => {});
  }
  // Each is taken back in the order in which it was taken.
  const held = seatLease ? [seatLease, ...leases] : leases;
  await held.reduce(
    (inner, lease) => () => lease.lend(inner),
    () => run.clock.during('waiting', wait),
  )();
  for (const resume of resumes) resume();
  run.emit({ type: 'wait', path });
}

/** `begun`: the files hold the work of an agent that was cut short. */
export async function withStandby(
  candidates: Candidate[],
  step: Step,
  begun: boolean,
  start: (candidate: Candidate) => Promise<JobResult>,
): Promise<JobResult> {
  const { run } = step;
  const { outages } = run;
  const { waitForQuota } = step.context.plan.limits;
  const conversations = new Map<Candidate, string | undefined>();
  /** Without a wait between, none is tried twice. */
  const tried = new Map<Candidate, Outage>();
  let latest: number | undefined;
  let last: JobResult | undefined;

  while (!step.interruption) {
    const outageOf = (one: Candidate): Outage | undefined => outages.of(one.job) ?? tried.get(one);
    const next = candidates.find((one) => !outageOf(one));
    if (next) {
      const job = begun || last ? goingOn(next.job, conversations.get(next)) : next.job;
      last = await start({ ...next, job });
      const { verdict } = last;
      if (!isProblem(verdict) || !isOutage(verdict.cause)) return last;
      // With nobody to stand in, that is a failure as any other, and has its retries.
      if (verdict.cause === 'down' && candidates.length === 1) return last;
      const isNews = outages.note(next.job, { ...verdict, cause: verdict.cause });
      const why = verdict.reason.replace(/, then resume$/, '');
      if (isNews && candidates.length > 1) step.note('warning', `${nameOf(next)} is out: ${why}`);
      tried.set(next, outages.of(next.job) as Outage);
      // One that goes on from its conversation has to have been told the task there.
      if (!next.job.followUp) conversations.set(next, last.conversation ?? conversations.get(next));
      continue;
    }

    const all = candidates.map((one) => ({ one, ...(outageOf(one) as Outage) }));
    const [soonest] = all.filter(({ problem }) => problem.resetsAt).sort((a, b) => a.until - b.until);
    latest ??= Date.now() + (waitForQuota ?? -Infinity);
    if (!soonest || soonest.until > latest) return resultOf((soonest ?? all[0])?.problem as Problem, last?.value);
    await waitUntil(soonest.until, nameOf(soonest.one), step);
    tried.clear();
  }
  return resultOf(step.interruption);
}
