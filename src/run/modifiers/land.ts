import type { Node } from '../../plan/types.ts';
import { hash, stepKey } from '../keys.ts';
import { failed } from '../outcome.ts';
import { resolveConflict } from '../resolve.ts';
import { interruption } from '../signals.ts';
import { Lease } from '../slots.ts';
import type { Context, Done, Handler, Modifier } from '../types.ts';
import { inScratch, keep } from '../worktrees.ts';
import { runVerify } from './verify.ts';

export interface Conflict {
  files: string[];
  reason: string;
}

type Landing = [Done, Conflict?];

/** Lands a step's pending work, or keeps it under a ref. On a conflict the work is still pending, and not yet kept. */
export async function landPending(done: Done, context: Context, verify?: string): Promise<Landing> {
  const { run, info, workspace, signal } = context;
  const { pending, ...rest } = done;
  if (!pending || !workspace.checkout) return [done];
  if (done.status !== 'succeeded') return [await keep(done, context)];

  const check = async (tree: string): Promise<string | undefined> => {
    const { status, reason } = await inScratch(context, (inner) => runVerify(verify as string, inner), tree);
    return status === 'succeeded' ? undefined : reason;
  };
  try {
    const landed = await workspace.checkout.land({
      change: pending,
      signal,
      verify: verify === undefined ? undefined : { key: hash(verify, context.env), run: check },
      record(applied, cancels) {
        rest.changes = cancels ? undefined : [run.history.made(applied)];
        if (!workspace.worktree) run.commit({ type: 'change', path: info.path, landing: true, cancels, ...applied });
      },
    });
    if (landed.status === 'landed') return [rest];
    if (landed.status === 'withdrawn' || signal.aborted)
      return [await keep({ ...done, ...interruption(signal) }, context)];
    return [failed(landed.reason, done), landed];
  } catch (error) {
    await keep(done, context);
    throw error;
  }
}

/** Work that waited to land when an earlier session ended is not done again. */
async function earlierWork(node: Node, context: Context): Promise<Done | undefined> {
  const { run, info, workspace } = context;
  const key = stepKey(node, context);
  const past = run.history.all('result', info.path, key).at(-1);
  const pending = past?.outcome.pending;
  if (!past || !pending) return undefined;
  if (run.history.landed(info.path, past.seq)) return { ...past.outcome, pending: undefined, changes: [pending] };
  const conflicted = run.history
    .all('step.end', info.path, key)
    .some((end) => end.seq > past.seq && end.outcome.status === 'failed' && !end.outcome.fatal);
  return !conflicted && (await workspace.checkout?.repo.has([pending])) ? past.outcome : undefined;
}

function recordAndLand(node: Node, done: Done, context: Context): Promise<Landing> {
  if (done.pending && done.status === 'succeeded') {
    context.run.emit({ type: 'result', path: context.info.path, key: stepKey(node, context), outcome: done });
  }
  return landPending(done, context, node.verify);
}

/** Acts on `onConflict`. Conflicts are redone one at a time, so only first tries can get in the way again. */
async function redo(node: Node, first: Landing, context: Context, next: Handler): Promise<Done> {
  const { run, info, signal } = context;
  const { onConflict } = node;
  let [done, conflict] = first;
  for (let tries = 0; conflict && tries <= run.limits.concurrency && !signal.aborted; tries++) {
    run.note('info', `${conflict.reason}; working on it again`, info.path);
    await keep(done, context, { superseded: true });
    const again = { ...context, cache: false, attempt: `conflict ${tries}` };
    const redone =
      typeof onConflict === 'object'
        ? await resolveConflict(onConflict, node, done, conflict, again, next)
        : await next(node, again);
    if (redone.status !== 'succeeded') await keep(done, context);
    [done, conflict] = await recordAndLand(node, redone, context);
  }
  return done;
}

/** Merges what an isolated step did into its workspace. */
export const land: Modifier = (next) => async (node, context) => {
  const earlier = node.isolate && (await earlierWork(node, context));
  const [done, conflict] = await recordAndLand(node, earlier || (await next(node, context)), context);
  if (!conflict) return done;
  if (node.onConflict === 'fail') return keep(done, context);
  const turn = () => context.workspace.turn.take(context.signal);
  return keep(await Lease.during(turn, () => redo(node, [done, conflict], context, next)), context);
};
