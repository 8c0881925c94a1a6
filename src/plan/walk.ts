import type { Agent, Node, Plan } from './types.ts';

/** All the steps of one team, nested ones included, in listed order. It does not enter sub-teams. */
export function* walk(nodes: Node[]): Iterable<Node> {
  for (const node of nodes) {
    yield node;
    if ('steps' in node) yield* walk(node.steps);
  }
}

/** A step's own agent, its judge and its conflict resolver. */
export const agentsOn = (node: Node): Agent[] =>
  [node.kind === 'agent' && node.agent, node.judge, node.onConflict].filter((agent) => typeof agent === 'object');

/** Every agent that a step can dispatch, through sub-teams too. */
export function* agentsOf(plan: Plan): Iterable<{ agent: Agent; node: Node; plan: Plan }> {
  for (const node of walk(plan.steps)) {
    for (const agent of agentsOn(node)) yield { agent, node, plan };
    if (node.kind === 'team') yield* agentsOf(node.plan);
  }
}
