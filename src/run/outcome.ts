import { messageOf } from '../core/errors.ts';
import type { Change } from '../git/types.ts';
import type { Outcome, Status } from '../journal/events.ts';
import type { Context, Done, Seen } from './types.ts';

/** When several apply, the first wins. */
const PRECEDENCE: Status[] = ['stopped', 'refused', 'over-budget', 'failed', 'rejected', 'paused'];

export const failed = (reason: string, rest?: Done): Done => ({ ...rest, status: 'failed', reason });

/** A step that threw: an expression that cannot be evaluated, or a git call that failed. */
export const crashed = (error: unknown): Done => ({
  status: 'failed',
  fatal: true,
  reason: process.env.PANCODE_DEBUG && error instanceof Error ? error.stack : messageOf(error),
});

/** Whether the steps that follow may go ahead. */
export const passes = ({ status, tolerated }: Outcome): boolean =>
  status === 'succeeded' || status === 'skipped' || tolerated === true;

/** A failure that `retries`, `minSuccess` and `allowFailure` may absorb. */
export const isOrdinaryFailure = ({ status, fatal, tolerated }: Outcome): boolean =>
  status === 'failed' && !fatal && !tolerated;

/** An ordinary failure once it is allowed: any rejection or pause that it outranked still stands. */
export const allowed = (done: Done): Done => ({ ...done, ...(done.beneath ?? { tolerated: true }) });

/** The outcome that decides for a group, if any does not pass. */
export function worst<T extends Outcome>(outcomes: T[]): T | undefined {
  const rank = ({ status, fatal }: Outcome): number => PRECEDENCE.indexOf(status as Status) * 2 - Number(!!fatal);
  return outcomes
    .filter((outcome) => !passes(outcome))
    .reduce<T | undefined>((a, b) => (a && rank(a) <= rank(b) ? a : b), undefined);
}

/** How a group ends on account of its member `name`. */
export const endedBy = (name: string, { status, reason, fatal }: Outcome): Done => ({
  status,
  fatal,
  reason: `${name}: ${reason ?? status}`,
});

export const seen = (outcome: Outcome): Seen => ({
  output: outcome.output === undefined ? '' : outcome.output,
  ok: outcome.status === 'succeeded',
  skipped: outcome.status === 'skipped',
  exitCode: outcome.exitCode ?? null,
  stderr: outcome.stderr ?? '',
  diff: outcome.diff ?? '',
  files: outcome.files ?? [],
  session: outcome.session,
  changes: outcome.changes,
});

type Effects = Pick<Outcome, 'diff' | 'files' | 'changes' | 'contributions' | 'revised' | 'beneath'>;

export async function describe(change: Change, { workspace, run }: Context): Promise<Effects> {
  if (change.base === change.tree || !workspace.checkout) return { diff: undefined, files: undefined };
  const { diff, files } = await workspace.checkout.repo.describe(change);
  return { diff: run.secrets.mask(diff), files };
}

/** What several steps did, as one. A file that more than one of them changed shows once, with its net change. */
export async function together(parts: Partial<Outcome>[], context: Context): Promise<Effects> {
  const all = <T>(lists: (T[] | undefined)[]): T[] | undefined =>
    lists.some((l) => l?.length) ? lists.flatMap((l) => l ?? []) : undefined;
  const landed = parts.filter((part) => !part.unlanded);
  const [files, changes] = [all(landed.map((part) => part.files)), all(landed.map((part) => part.changes))];
  const held = parts.map(({ beneath, status, reason }) => beneath ?? { status, reason });
  const effects = {
    diff: landed.map((part) => part.diff ?? '').join('') || undefined,
    files: files && [...new Set(files)],
    changes,
    contributions: all(parts.map((part) => part.contributions)),
    revised: all(parts.map((part) => part.revised)),
    beneath: worst(
      held.filter(({ status }) => status === 'rejected' || status === 'paused') as Outcome[],
    ) as Effects['beneath'],
  };
  const repo = context.workspace.checkout?.repo;
  if (!repo || !changes || effects.files?.length === files?.length) return effects;
  const ordered = context.run.history.inOrder(changes);
  const { base } = ordered[0] as Change;
  return { ...effects, ...(await describe({ base, tree: (await repo.catchUp(ordered, base)).tree }, context)) };
}
