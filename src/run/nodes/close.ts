import type { CloseNode } from '../../plan/nodes.ts';
import { type Result, succeeded } from '../result.ts';
import { standingAmong, standingIn } from '../standing.ts';
import type { Input, Step } from '../step.ts';

/** A run or a branch succeeds only if its workspace still holds what it landed, and that still passes every check. */
export async function close(result: Result, step: Step, input: Input): Promise<Result> {
  const { state, ownership } = step.run;
  const { checkout, worktree } = step.context.workspace;
  if (!succeeded(result) || (state.passes.size === 0 && state.checkout.landings.size === 0)) return result;

  const tree = await checkout?.snapshot();
  const moved = tree && !worktree ? await ownership?.problemAt(tree) : undefined;
  if (moved || state.passes.size === 0) return { ...result, verdict: moved ?? result.verdict };
  const { closingCheck } = await import('../closing.ts');
  const standings = step.record ? standingIn(step.record) : standingAmong(state.top);
  const failure = await closingCheck(step, tree ? { base: tree, tree } : undefined, input, standings);
  return failure ? { ...result, verdict: failure.verdict } : result;
}

export default async function closed({ body }: CloseNode, step: Step, input: Input): Promise<Result> {
  return close(await step.enter(body, input), step, input);
}
