import type { PlannedStep } from './types.ts';

/** Siblings in an order that puts each after all that it needs. Those on or behind a cycle are left out. */
function ordered(steps: PlannedStep[]): PlannedStep[] {
  const waiting = new Map(steps.map((step) => [step, step.needs.length]));
  const dependents = dependentsOf(steps);
  const order = steps.filter((step) => !step.needs.length);
  for (const { id } of order) {
    for (const next of dependents.get(id) ?? []) {
      waiting.set(next, (waiting.get(next) as number) - 1);
      if (!waiting.get(next)) order.push(next);
    }
  }
  return order;
}

/** The siblings that need each step, by its id. */
export function dependentsOf(steps: PlannedStep[]): Map<string, PlannedStep[]> {
  const dependents = new Map(steps.map(({ id }): [string, PlannedStep[]] => [id, []]));
  for (const step of steps) for (const id of step.needs) dependents.get(id)?.push(step);
  return dependents;
}

/** Each cycle among siblings, as the steps on it, each needing the next. */
export function cyclesIn(steps: PlannedStep[]): PlannedStep[][] {
  const free = new Set(ordered(steps));
  const stuck = new Map(steps.filter((step) => !free.has(step)).map((step) => [step.id, step]));
  const seen = new Set<PlannedStep>();
  return [...stuck.values()].flatMap((start) => {
    const trail: PlannedStep[] = [];
    let step: PlannedStep | undefined = start;
    for (; step && !seen.has(step); step = stuck.get(step.needs.findLast((id) => stuck.has(id)) ?? '')) {
      seen.add(step);
      trail.push(step);
    }
    return step && trail.includes(step) ? [trail.slice(trail.indexOf(step))] : [];
  });
}

/**
 * The siblings that can run while another does. A step is alone if all before it in the order lead to it, and it
 * leads to all after: that is, if it is the only loose end of the steps up to it, from both directions.
 */
export function overlapping(steps: PlannedStep[]): Set<PlannedStep> {
  const result = new Set<PlannedStep>();
  const order = ordered(steps);
  const dependents = dependentsOf(steps);
  const sweep = (steps: PlannedStep[], tied: (step: PlannedStep) => string[]) => {
    const ends = new Set<string>();
    for (const step of steps) {
      for (const id of tied(step)) ends.delete(id);
      if (ends.size) result.add(step);
      ends.add(step.id);
    }
  };
  sweep(order, (step) => step.needs);
  sweep(order.toReversed(), (step) => dependents.get(step.id)?.map(({ id }) => id) ?? []);
  return result;
}
