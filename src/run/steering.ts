/** What a person asks of a resume, besides that it go on. */
import { UserError } from '../core/errors.ts';
import type { Event } from '../journal/events.ts';
import { childrenOf, flatten, lineOf, parentOf, type RunState, type StepRecord } from '../journal/records.ts';
import { suggest } from '../language/suggest.ts';
import { followersAmong } from './standing.ts';

export interface Steering {
  keepFinished?: boolean;
  /** Ids or paths. */
  redo?: string[];
  skip?: string[];
  note?: string;
}

export interface Resuming {
  keepsFinished: boolean;
  note: string | undefined;
  /** What the session journals before its first step. */
  events: Event[];
}

export const PLAINLY: Resuming = { keepsFinished: false, note: undefined, events: [] };

function stepsNamed(state: RunState, flag: string, names: string[] = []): StepRecord[] {
  const all = flatten(state.top);
  return names.flatMap((name) => {
    const exact = all.filter(({ path }) => path === name);
    const found = exact.length > 0 ? exact : all.filter(({ id }) => id === name);
    if (found.length > 0) return found;
    const paths = all.map(({ path }) => path);
    throw new UserError(`${flag}: run ${state.id} has no step or item \`${name}\`${suggest(name, paths)}`);
  });
}

function waitingFor(state: RunState, step: StepRecord): string[] {
  return lineOf(state, step).flatMap((one) => {
    const parent = parentOf(state, one);
    return followersAmong(parent ? childrenOf(parent) : state.top)(one).map(({ path }) => path);
  });
}

/** Throws a UserError for a step that the run does not have. */
export function resumingOf(state: RunState, { keepFinished = false, redo, skip, note }: Steering = {}): Resuming {
  const [again, skipped] = [stepsNamed(state, '--redo', redo), stepsNamed(state, '--skip', skip)];
  const both = again.find((step) => skipped.includes(step));
  if (both) throw new UserError(`${both.path} cannot be both redone and skipped`);
  const unfinished = skipped.filter(({ status }) => status !== 'succeeded');
  return {
    keepsFinished: keepFinished,
    note,
    events: [
      ...again.map((step): Event => ({ type: 'redo', path: step.path, followers: waitingFor(state, step) })),
      ...unfinished.map(({ path }): Event => ({ type: 'skip', path })),
    ],
  };
}
