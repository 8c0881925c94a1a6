import { messageOf } from '../core/errors.ts';
import type { Checkout, Worktree } from '../git/types.ts';
import { crashed, describe } from './outcome.ts';
import { Slots } from './slots.ts';
import type { Context, Done, Workspace } from './types.ts';

type Work = (context: Context) => Promise<Done>;

export const workspaceOf = (worktree: Worktree, throwaway?: boolean): Workspace => ({
  root: worktree.root,
  cwd: worktree.cwd,
  checkout: worktree,
  worktree,
  throwaway,
  turn: new Slots(1),
});

const fork = ({ workspace }: Context, tree?: string, name?: string): Promise<Worktree> =>
  (workspace.checkout as Checkout).fork({ tree, name });

const nameOf = ({ info }: Context): string => info.path || '(run)';

/** Runs `work` in a worktree whose changes are thrown away. */
export async function inScratch(context: Context, work: Work, tree?: string): Promise<Done> {
  const worktree = await fork(context, tree);
  try {
    const done = await work({ ...context, workspace: workspaceOf(worktree, true) });
    return { ...done, changes: undefined, diff: undefined, files: undefined };
  } finally {
    await worktree.release();
  }
}

/** Runs `work` in a worktree, and gives what it changed as pending. If that cannot be saved, the worktree stays. */
export async function inWorktree(context: Context, work: Work, start = context.start): Promise<Done> {
  const worktree = await fork(context, start?.tree, context.workspace.throwaway ? undefined : nameOf(context));
  const base = start?.base ?? worktree.base;
  if (!context.workspace.worktree) context.run.emit({ type: 'fork', path: context.info.path, base });
  const inner = {
    ...context,
    workspace: workspaceOf(worktree, context.workspace.throwaway),
    base: worktree.base,
    start: undefined,
  };
  const done = await work(inner).catch(crashed);
  try {
    const pending = { base, tree: await worktree.capture() };
    const effects = await describe(pending, context);
    await worktree.release();
    return { ...done, ...effects, changes: undefined, pending: pending.tree === base ? undefined : pending };
  } catch (error) {
    await worktree.abandon().catch(() => {});
    context.run.emit({ type: 'kept', path: context.info.path, files: [], worktree: worktree.root });
    const reason = `${messageOf(error)}; its work is in ${worktree.root}`;
    return { ...done, status: done.status === 'succeeded' ? 'failed' : done.status, reason, changes: undefined };
  }
}

/** Saves pending work under a ref. Work that is `superseded` by another try is saved, but not offered to the user. */
export async function keep(done: Done, context: Context, { superseded = false } = {}): Promise<Done> {
  const { run, info, workspace } = context;
  const { pending, ...rest } = done;
  if (!pending || !workspace.checkout) return done;
  if (!workspace.throwaway) {
    const kept = { type: 'kept', path: info.path, files: done.files ?? [] } as const;
    try {
      const ref = await workspace.checkout.repo.keep(run.id, nameOf(context), pending);
      if (!superseded) run.emit({ ...kept, ref });
    } catch (error) {
      const worktree = await fork(context, pending.tree);
      await worktree.abandon();
      run.note('warning', messageOf(error), info.path);
      run.emit({ ...kept, worktree: worktree.root });
    }
  }
  return { ...rest, unlanded: true };
}
