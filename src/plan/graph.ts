import type { Node } from './types.ts';

/** Siblings in an order that puts each after all that it needs. Those on or behind a cycle are left out. */
function ordered(nodes: Node[]): Node[] {
  const waiting = new Map(nodes.map((node) => [node, node.needs.length]));
  const dependents = dependentsOf(nodes);
  const order = nodes.filter((node) => !node.needs.length);
  for (const { id } of order) {
    for (const next of dependents.get(id) ?? []) {
      waiting.set(next, (waiting.get(next) as number) - 1);
      if (!waiting.get(next)) order.push(next);
    }
  }
  return order;
}

/** The siblings that need each step, by its id. */
export function dependentsOf(nodes: Node[]): Map<string, Node[]> {
  const dependents = new Map(nodes.map(({ id }): [string, Node[]] => [id, []]));
  for (const node of nodes) for (const id of node.needs) dependents.get(id)?.push(node);
  return dependents;
}

/** Each cycle among siblings, as the steps on it, each needing the next. */
export function cyclesIn(nodes: Node[]): Node[][] {
  const free = new Set(ordered(nodes));
  const stuck = new Map(nodes.filter((node) => !free.has(node)).map((node) => [node.id, node]));
  const seen = new Set<Node>();
  return [...stuck.values()].flatMap((start) => {
    const trail: Node[] = [];
    let node: Node | undefined = start;
    for (; node && !seen.has(node); node = stuck.get(node.needs.findLast((id) => stuck.has(id)) ?? '')) {
      seen.add(node);
      trail.push(node);
    }
    return node && trail.includes(node) ? [trail.slice(trail.indexOf(node))] : [];
  });
}

/**
 * The siblings that can run while another does. A step is alone if all before it in the order lead to it, and it
 * leads to all after: that is, if it is the only loose end of the steps up to it, from both directions.
 */
export function overlapping(nodes: Node[]): Set<Node> {
  const result = new Set<Node>();
  const order = ordered(nodes);
  const dependents = dependentsOf(nodes);
  const sweep = (steps: Node[], tied: (node: Node) => string[]) => {
    const ends = new Set<string>();
    for (const node of steps) {
      for (const id of tied(node)) ends.delete(id);
      if (ends.size) result.add(node);
      ends.add(node.id);
    }
  };
  sweep(order, (node) => node.needs);
  sweep(order.toReversed(), (node) => dependents.get(node.id)?.map(({ id }) => id) ?? []);
  return result;
}
