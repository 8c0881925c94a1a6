import type { Node } from '../../plan/types.ts';
import { protectedViolation } from '../../policy/scope.ts';
import { stepKey } from '../keys.ts';
import { describe, failed } from '../outcome.ts';
import type { Context, Done, Handler, Modifier } from '../types.ts';
import { inWorktree } from '../worktrees.ts';
import { holding, isLeaf } from './slot.ts';

/** A library caller's own agent is given no folder, and so cannot be moved to another. */
const worksOnFiles = (node: Node): boolean => node.kind !== 'agent' || node.agent.runtime !== 'function';

function checkProtected(node: Node, done: Done, { mode, run }: Context): Done {
  const exempt = node.kind !== 'agent' || mode === 'admin' || done.status !== 'succeeded';
  const violation = exempt ? undefined : protectedViolation(done.files ?? [], run.protectedPaths);
  return violation ? failed(violation, done) : done;
}

/** Runs a leaf in the workspace itself, between two snapshots. Landings wait for it. */
function inPlace(next: Handler, node: Node, outer: Context): Promise<Done> {
  const { run, info, workspace } = outer;
  const { checkout } = workspace;
  if (!checkout) {
    if (node.kind !== 'agent') return next(node, outer);
    return holding(
      () => workspace.turn.take(outer.signal),
      outer,
      (context) => next(node, context),
    );
  }
  return holding(
    () => checkout.write(),
    outer,
    async (context) => {
      const began = Date.now();
      const base = await checkout.snapshot();
      if (!workspace.worktree) run.emit({ type: 'write', path: info.path, base });
      const done = await next(node, { ...context, base });
      const change = { base, tree: await checkout.snapshotSince(base, began) };
      if (!workspace.worktree) run.emit({ type: 'change', path: info.path, ...change });
      if (change.tree === base) return done;
      const changed = { ...done, ...(await describe(change, context)), changes: [run.history.made(change)] };
      // The sandbox keeps agents from the protected paths of the user's checkout, so a change there is the user's own.
      const checked = run.sandboxed && !workspace.worktree ? changed : checkProtected(node, changed, context);
      return checked === changed ? changed : { ...checked, fatal: true };
    },
  );
}

/** Jobs on workers outlive the runner. A resumed step starts from the tree that they had, so that they still count. */
async function asBefore(next: Handler, node: Node, context: Context): Promise<Done> {
  const { run, info, workspace } = context;
  const key = stepKey(node, context);
  const base = run.history.originOf(info.path, key);
  const before =
    base && (await workspace.checkout?.repo.has([{ base, tree: base }])) ? { base, tree: base } : undefined;
  const work = (inner: Context): Promise<Done> => {
    run.emit({ type: 'origin', path: info.path, key, base: inner.base as string });
    return next(node, inner);
  };
  return inWorktree(context, work, context.start ?? before);
}

/** `isolate`: the step works in a worktree, and what it did is left pending, for `land`. */
export const isolate: Modifier = (next) => async (node, context) => {
  const reads = node.kind === 'agent' && node.agent.readonly;
  if (!worksOnFiles(node) || (reads && node.verify === undefined)) return next(node, context);
  if (!node.isolate || !context.workspace.checkout) {
    return isLeaf(node) && !reads ? inPlace(next, node, context) : next(node, context);
  }
  const done = await (context.run.remote
    ? asBefore(next, node, context)
    : inWorktree(context, (inner) => next(node, inner)));
  return reads
    ? { ...done, pending: undefined, diff: undefined, files: undefined }
    : checkProtected(node, done, context);
};
