import { describe } from './edits.ts';
import type { Step } from './step.ts';

/** All that the run has changed, as the step's workspace now holds it. The user's own edits are left out. */
export async function diffSoFar(step: Step): Promise<string> {
  const { checkout, origin } = step.context.workspace;
  if (!checkout) return '';
  const tree = await checkout.snapshot();
  const reversed = step.run.state.checkout.changes
    .flatMap(({ trees, undone }) => ('base' in trees && !undone ? { base: trees.tree, tree: trees.base } : []))
    .reverse();
  const before = reversed.length > 0 ? (await checkout.repo.catchUp(reversed, origin ?? tree)).tree : origin;
  return (await describe(step, { base: before ?? tree, tree })).diff;
}
