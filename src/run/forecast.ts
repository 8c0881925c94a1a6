/** What a resume would do, read from a dry session: one whose journal is a copy, and in which every job is refused. */
import { childrenOf, flatten, lineOf, type RunState, type StepRecord } from '../journal/records.ts';
import type { Resuming } from './steering.ts';

export interface Forecast {
  /** The innermost steps. */
  reused: string[];
  /** `agents` counts the finished agents in it that would, or may, be paid for again. */
  runs: { path: string; why: string; agents: number }[];
}

const innermost = (step: StepRecord): StepRecord[] => flatten([step]).filter(({ children }) => !children?.size);

const finishedAgents = (step: StepRecord | undefined): number =>
  step ? innermost(step).filter(({ kind, status }) => kind === 'agent' && status === 'succeeded').length : 0;

const ENDINGS: Partial<Record<StepRecord['status'], string>> = {
  succeeded: 'it has been edited, or what it is given has',
  failed: 'it failed',
  pending: 'it has not run',
  skipped: 'it has not run',
  paused: 'it waits for a person',
  refused: 'it was refused',
  rejected: 'it was rejected',
};

/** `before` is the run as it stands, and `after` as the dry session has left it. */
export function forecastOf(before: RunState, after: RunState, { keepsFinished }: Resuming): Forecast {
  const forecast: Forecast = { reused: [], runs: [] };
  const isRedone = (step: StepRecord): boolean => lineOf(after, step).some(({ redoAt = 0 }) => redoAt > before.seq);

  function visit(step: StepRecord, isBehind: boolean): void {
    const { path, status, outcome } = step;
    const old = before.steps.get(path);
    const children = childrenOf(step);
    const hasJob = step.jobs.some(({ seq }) => seq > before.seq);
    if (step.reused) forecast.reused.push(...innermost(step).map((one) => one.path));
    else if (hasJob || (status === 'paused' && children.length === 0)) {
      const why = isRedone(step) ? '--redo' : (ENDINGS[old?.status ?? 'pending'] ?? 'it was cut short');
      forecast.runs.push({ path, why, agents: isRedone(step) || children.length > 0 ? 0 : finishedAgents(old) });
    } else if (status === 'skipped' && isBehind && !outcome?.branch) {
      const isAsked = lineOf(after, step).some(({ outdatedAt = 0 }) => outdatedAt > before.seq);
      if (old?.status === 'succeeded' && keepsFinished && !isAsked) forecast.reused.push(path);
      else {
        const why = `it waits for ${(step.needs ?? []).join(', ')}`;
        forecast.runs.push({ path, why, agents: keepsFinished || isAsked ? 0 : finishedAgents(old) });
      }
    }
    if (!step.reused) visitAll(children);
  }

  function visitAll(steps: StepRecord[]): void {
    const isHeld = new Map<string, boolean>();
    // A step ends after those that it needs.
    for (const step of steps.toSorted((a, b) => (a.seq ?? 0) - (b.seq ?? 0))) {
      const isBehind = step.status === 'skipped' && (step.needs ?? []).some((need) => isHeld.get(need));
      isHeld.set(step.path, isBehind || step.status === 'refused' || step.status === 'paused');
    }
    const once = steps.filter(({ segment }, at) => at === 0 || segment.type !== 'attempt');
    for (const step of once) visit(step, step.status === 'skipped' && isHeld.get(step.path) === true);
  }

  visitAll(after.top);
  return forecast;
}
