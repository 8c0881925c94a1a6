import { crashed } from '../../core/verdict.ts';
import type { BranchNode } from '../../plan/nodes.ts';
import { checkoutOf, keep } from '../edits.ts';
import { type Result, succeeded } from '../result.ts';
import type { Input, Step } from '../step.ts';
import { inWorktree } from '../worktrees.ts';

export default async function branch({ name, body }: BranchNode, step: Step, input: Input): Promise<Result> {
  const { run } = step;
  const { plan, names } = step.context;
  const { repo } = checkoutOf(step);
  const head = await repo.headTree();
  const result = await inWorktree(step, (inner) => inner.enter(body, input), { from: { base: head, tree: head } });
  if (!succeeded(result)) return keep(step, result);
  if (result.edits.state !== 'pending') {
    step.note('warning', `nothing changed, so the branch ${name} was not made`);
    return result;
  }

  const { tree } = result.edits.change;
  const subject = names.task.trim().split('\n', 1)[0]?.slice(0, 72) || `Run ${plan.name}`;
  try {
    await repo.commitBranch(name, tree, `${subject}\n\nMade by the pancode team ${plan.name}, run ${run.id}.`);
  } catch (error) {
    return keep(step, { ...result, verdict: crashed(error) });
  }
  run.emit({ type: 'branch', name, tree });
  return result;
}
