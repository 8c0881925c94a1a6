import type { Scope, Site } from '../context.ts';
import { cyclesIn } from '../graph.ts';
import { walk } from '../walk.ts';

export function checkCycles({ plan, planning }: Scope): void {
  const lists = [plan.steps, ...[...walk(plan.steps)].flatMap((node) => ('steps' in node ? [node.steps] : []))];
  for (const cycle of lists.flatMap(cyclesIn)) {
    const sites = cycle.map((node) => planning.sites.get(node) as Site);
    const ids = [...cycle, ...cycle.slice(0, 1)].map(({ id }) => id);
    const spelled = ids.length > 20 ? [...ids.slice(0, 10), '…', ...ids.slice(-5)] : ids;
    const byOrder = sites.find(({ draft, node }, i) => !draft.needs && node.follows[0] === ids[i + 1])?.node.id;
    const hint = byOrder ? `; \`${byOrder}\` follows the step above it, so reorder the steps or give it \`needs\`` : '';
    sites[0]?.place.keyError(`steps wait for each other in a cycle: ${spelled.join(' -> ')}${hint}`);
  }
}
