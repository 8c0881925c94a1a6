import type { Planning, Site } from './context.ts';
import { overlapping } from './graph.ts';
import type { Node } from './types.ts';

/** What the steps around a list of steps mean for it. */
interface Surroundings {
  parallel: boolean;
  /** Another step can be at work in the same workspace. */
  shared: boolean;
  /** An enclosing step has `isolate: false`. */
  inPlace: boolean;
  onConflict: Node['onConflict'];
}

const ALONE: Surroundings = { parallel: false, shared: false, inPlace: false, onConflict: 'fail' };

/** Sets `parallel`, `isolate` and `onConflict` on every step, through sub-teams too. */
export function placeSteps(planning: Planning, nodes: Node[], around = ALONE): void {
  const beside = overlapping(nodes);
  for (const node of nodes) {
    const { draft, place } = planning.sites.get(node) as Site;
    const crowded = beside.has(node) || (node.each !== undefined && node.concurrency !== 1);
    const shared = around.shared || crowded;
    const writer = node.kind === 'agent' && !node.agent.readonly ? node.agent : undefined;
    node.parallel = around.parallel || crowded || (node.bestOf ?? 1) > 1;

    if (draft.isolate || node.bestOf) node.isolate = 'written';
    else if (draft.isolate === false && writer?.scope) {
      place
        .at('isolate')
        .keyError(`\`${writer.name}\` has a \`scope\`, which needs a worktree, so \`isolate\` cannot be false`);
    } else if (draft.isolate !== false && (node.verify || writer?.scope || (writer && shared && !around.inPlace))) {
      node.isolate = 'implied';
    }
    if (!draft.onConflict && node.isolate) node.onConflict = around.onConflict;

    const apart = node.isolate || (node.kind === 'team' && node.plan.isolate);
    const inner = node.kind === 'team' ? node.plan.steps : 'steps' in node && node.steps;
    if (!inner) continue;
    placeSteps(planning, inner, {
      parallel: node.parallel,
      shared: shared && !apart,
      inPlace: draft.isolate === false || (around.inPlace && !apart),
      onConflict: draft.onConflict ? node.onConflict : around.onConflict,
    });
  }
}
