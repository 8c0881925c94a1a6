import { childrenOf, type RunState, type Step, type StepStatus } from '../journal/state.ts';
import { number } from './text.ts';

const GROUPS = new Set(['batch', 'chain', 'team']);
const HARMLESS = new Set<StepStatus>(['succeeded', 'skipped', 'pending', 'running']);

export const wentWrong = (step: Step): boolean => !HARMLESS.has(step.status);

export const timeOf = (step: { start?: number; end?: number }, now: number): number =>
  step.start === undefined ? 0 : Math.max(0, (step.end ?? now) - step.start);

/** Whether it is an item, a round or an attempt of its parent, and not a step of its own. */
const isRepeat = ({ path, parent }: Step): boolean => parent !== undefined && path[parent.length] !== '/';

/** A step's path less its parent's, in words for a round or an attempt. */
export function nameOf({ path, parent }: Step): string {
  if (parent === undefined || !path.startsWith(parent)) return path;
  const rest = path.slice(parent.length);
  return (
    rest
      .replace(/^#/, 'round ')
      .replace(/^~(?=\d)/, 'attempt ')
      .replace(/^[/~]|^\[(.*)\]$/s, '$1') || rest
  );
}

/** The steps or items whose outcomes make up this one's. Of rounds only the last counts, and of attempts the best. */
export function partsOf(step: Step): Step[] {
  const children = childrenOf(step);
  const last = children.at(-1);
  if (!last || step.items !== undefined) return children;
  if (!GROUPS.has(step.kind)) return [];
  if (last.path.startsWith(`${step.path}#`)) return partsOf(last);
  if (last.path.startsWith(`${step.path}~`)) return partsOf(children.find((each) => !wentWrong(each)) ?? last);
  return children;
}

export interface Case {
  step: Step;
  /** It went wrong, and the run went on: `allowFailure` or `minSuccess`, on it or around it. */
  allowed: boolean;
}

/** The innermost steps, and each group that went wrong for a reason of its own. */
export function casesOf(steps: Step[], excused = false): Case[] {
  return steps.flatMap((step) => {
    const allowed = excused || step.status === 'succeeded' || step.outcome?.tolerated === true;
    const inner = casesOf(partsOf(step), allowed);
    const explained = inner.some((part) => part.step.status === step.status && part.allowed === allowed);
    return inner.length && (explained || !wentWrong(step)) ? inner : [...inner, { step, allowed }];
  });
}

/** What went wrong, the failures that counted first. */
export const failuresOf = (state: RunState): Case[] =>
  casesOf(state.top)
    .filter(({ step }) => wentWrong(step))
    .sort((a, b) => Number(a.allowed) - Number(b.allowed));

export type Counts = Partial<Record<StepStatus, number>>;

export function countsOf(steps: Iterable<Step>): Counts {
  const counts: Counts = {};
  for (const { status } of steps) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** As in "998 succeeded, 2 failed". */
export const countsText = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .sort((a, b) => b[1] - a[1])
    .map(([status, total]) => `${number(total)} ${status}`)
    .join(', ');

/** The steps that set the run's length: the one that ended last, what that waited for, and so on, at every depth. */
export function criticalPath(steps: Step[], found = new Set<Step>()): Set<Step> {
  const ended = steps.filter(({ end }) => end !== undefined).reverse();
  let later: Step | undefined;
  for (const step of ended.sort((a, b) => Number(b.end) - Number(a.end))) {
    // Rounds and items name no needs: each waits for the one before it, or for a slot.
    const queued = isRepeat(step) && Number(step.end) <= Number(later?.start);
    if (later ? !later.needs?.includes(step.path) && !queued : step.start === undefined) continue;
    later = step;
    if (step.start !== undefined) criticalPath(childrenOf(step), found.add(step));
  }
  return found;
}
