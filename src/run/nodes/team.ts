import { bindInputs } from '../../plan/bind.ts';
import { narrower } from '../../plan/modes.ts';
import type { TeamNode } from '../../plan/nodes.ts';
import { alone, type Result, teamNames } from '../result.ts';
import { Slots } from '../slots.ts';
import type { Input, Step } from '../step.ts';

/** Runs another team. Its mode and its limits can narrow those around it, and never widen them. */
export default async function team(node: TeamNode, step: Step, input: Input): Promise<Result> {
  const { plan } = node;
  const { names, bounds, slots, workspace } = step.context;
  const { id, artifacts, diff } = names.run;
  const { concurrency, maxDepth } = plan.limits;
  const given = Object.entries(node.inputs).map(([name, value]) => [
    name,
    typeof value === 'string' ? step.render(value) : value,
  ]);
  const inner = step.with({
    plan,
    names: teamNames(names.task, bindInputs(plan, Object.fromEntries(given)), { id, artifacts, diff }),
    bounds: { ...bounds, mode: narrower(bounds.mode, plan.mode), maxDepth: Math.min(bounds.maxDepth, maxDepth) },
    slots: concurrency < slots.size ? new Slots(concurrency, slots) : slots,
    workspace: { ...workspace, settings: plan.workspace },
  });

  let { task } = names;
  if (node.task !== undefined) task = step.render(node.task);
  else if (plan.task !== undefined) task = inner.render(plan.task);
  const result = await inner.withNames({ task }).enter(node.body, { ...input, followed: [], lastRound: undefined });
  return alone(result);
}
