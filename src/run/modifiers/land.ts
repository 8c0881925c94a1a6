import type { Node } from '../../plan/types.ts';
import { hash, stepKey } from '../keys.ts';
import { failed } from '../outcome.ts';
import { resolveConflict } from '../resolve.ts';
import { interruption } from '../signals.ts';
import { Lease } from '../slots.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { inScratch, keep } from '../worktrees.ts';
import { runVerify } from './verify.ts';

export interface Conflict {
  files: string[];
  reason: string;
}

/** Lands a step's pending work, or keeps it under a ref. On a conflict the work is still pending, and not yet kept. */
export async function landPending(done: Done, context: Context, verify?: string): Promise<[Done, Conflict?]> {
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

/** Merges what an isolated step did into its workspace, and acts on `onConflict`. */
export const land: Modifier = (next) => async (node, context) => {
  const { run, info, workspace, signal } = context;
  const finish = (done: Done): Promise<[Done, Conflict?]> => {
    if (done.pending && done.status === 'succeeded') {
      run.emit({ type: 'result', path: info.path, key: stepKey(node, context), outcome: done });
    }
    return landPending(done, context, node.verify);
  };
  const earlier = node.isolate && (await earlierWork(node, context));
  let [done, conflict] = await finish(earlier || (await next(node, context)));
  if (!conflict) return done;

  const { onConflict } = node;
  if (onConflict !== 'fail') {
    // Conflicts are redone one at a time, so only steps on their first try can get in the way again.
    await Lease.during(
      () => workspace.turn.take(signal),
      async () => {
        for (let tries = 0; conflict && tries <= run.limits.concurrency && !signal.aborted; tries++) {
          run.emit({
            type: 'note',
            level: 'info',
            path: info.path,
            message: `${conflict.reason}; working on it again`,
          });
          await keep(done, context, { superseded: true });
          const again = { ...context, cache: false, attempt: `conflict ${tries}` };
          const redone = await (onConflict === 'retry'
            ? next(node, again)
            : resolveConflict(onConflict, node, done, conflict, again, next));
          if (redone.status !== 'succeeded') await keep(done, context);
          [done, conflict] = await finish(redone);
        }
      },
    );
  }
  return keep(done, context);
};
