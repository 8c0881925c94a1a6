import type { CheckoutHistory } from '../journal/checkout.ts';
import type { Workspace } from './executors/types.ts';

/** All that the run has changed, as a workspace now holds it. The user's own edits are left out. */
export async function diffSoFar({ checkout, origin }: Workspace, { changes }: CheckoutHistory): Promise<string> {
  if (!checkout) return '';
  const tree = await checkout.snapshot();
  const reversed = changes
    .flatMap(({ trees, undone }) => ('base' in trees && !undone ? { base: trees.tree, tree: trees.base } : []))
    .reverse();
  const before = reversed.length > 0 ? (await checkout.repo.catchUp(reversed, origin ?? tree)).tree : origin;
  return (await checkout.repo.describe({ base: before ?? tree, tree })).diff;
}
