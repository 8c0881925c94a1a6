import type { CloseNode } from '../../plan/nodes.ts';
import { type Result, succeeded } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** A run succeeds only if its workspace still holds what it landed, and that still passes every check. */
export default async function close({ body }: CloseNode, step: Step, input: Input): Promise<Result> {
  const result = await step.enter(body, input);
  const { state, ownership } = step.run;
  const { checkout, worktree } = step.context.workspace;
  if (!succeeded(result) || (state.passes.size === 0 && state.checkout.landings.size === 0)) return result;

  const tree = await checkout?.snapshot();
  const moved = tree && !worktree ? await ownership?.problemAt(tree) : undefined;
  if (moved || state.passes.size === 0) return { ...result, verdict: moved ?? result.verdict };
  const { closingCheck } = await import('../closing.ts');
  const failure = await closingCheck(step, tree ? { base: tree, tree } : undefined, input);
  return failure ? { ...result, verdict: failure.verdict } : result;
}
