/** A step's edits to files: describing them, adding them up, and keeping them. */
import { messageOf } from '../core/errors.ts';
import { keptName } from '../core/path.ts';
import type { Change, Checkout, ForkOptions, Worktree } from '../git/types.ts';
import { type Edits, inOrder, type Result, type Value } from './result.ts';
import type { Step } from './step.ts';

/** For the nodes that the planner makes only in a run that has git. */
export const checkoutOf = (step: Step): Checkout => step.context.workspace.checkout as Checkout;

export async function describe(step: Step, change: Change): Promise<Pick<Edits, 'diff' | 'files'>> {
  const { diff, files } = await checkoutOf(step).repo.describe(change);
  return { diff, files };
}

/** What several steps changed, as one. A file that more than one of them changed shows once, with its net change. */
export async function addEdits(step: Step, parts: Edits[]): Promise<Edits> {
  const landed = parts.filter((edits) => edits.state === 'landed');
  const named = landed.flatMap(({ files }) => files);
  const files = [...new Set(named)];
  const changes = landed.flatMap(({ changes }) => changes);
  const [first, ...rest] = step.context.workspace.checkout && files.length < named.length ? inOrder(changes) : [];
  if (!first) return { state: 'landed', diff: landed.map(({ diff }) => diff).join(''), files, changes };
  const { tree } = await checkoutOf(step).repo.catchUp([first, ...rest], first.base);
  return { state: 'landed', ...(await describe(step, { base: first.base, tree })), changes };
}

/** `result`, with the edits and the answers of all of `parts` in place of its own. */
export async function sum(step: Step, result: Result, parts: Result[]): Promise<Result> {
  const value: Value = { ...result.value, contributions: parts.flatMap(({ value }) => value.contributions) };
  const edits = await addEdits(
    step,
    parts.map(({ edits }) => edits),
  );
  return { verdict: result.verdict, value, edits };
}

/** Where jobs run on other machines, a worktree here only holds files. */
export const fork = (step: Step, options: ForkOptions): Promise<Worktree> =>
  checkoutOf(step).fork({
    ...options,
    settings: step.run.resources.remote ? undefined : step.context.workspace.settings,
    progress: (message) => step.note('info', message),
  });

/** Puts a change in a worktree that stays on disk, and gives its path. */
export async function inAbandoned(step: Step, change: Change): Promise<string> {
  const checkout = checkoutOf(step);
  const { tree } = await checkout.repo.madeWhole(change, await checkout.snapshot());
  const worktree = await fork(step, { tree });
  await worktree.abandon();
  return worktree.root;
}

/** Saves pending work under a ref. Work that is `superseded` by another try is saved, but not offered to the user. */
export async function keep(step: Step, result: Result, { path = step.path, superseded = false } = {}): Promise<Result> {
  const { run } = step;
  if (result.edits.state !== 'pending') return result;
  const { change, diff, files } = result.edits;
  const { checkout, throwaway } = step.context.workspace;
  if (checkout && !throwaway) {
    try {
      const ref = await checkout.repo.keep(run.id, keptName(path), change);
      if (!superseded) run.emit({ type: 'kept', path, files, ref });
    } catch (error) {
      const worktree = await inAbandoned(step, change);
      run.note('warning', messageOf(error), path);
      run.emit({ type: 'kept', path, files, worktree });
    }
  }
  return { ...result, edits: { state: 'kept', diff, files } };
}
