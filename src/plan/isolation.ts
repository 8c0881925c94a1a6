import type { Planning, Site } from './context.ts';
import { overlapping } from './graph.ts';
import type { Agent, PlannedStep } from './types.ts';
import { partsOf, withRungs } from './walk.ts';

/** What the steps around a list of steps mean for it. */
interface Surroundings {
  parallel: boolean;
  /** Another step can be at work in the same workspace. */
  shared: boolean;
  /** An enclosing step has `isolate: false`. */
  inPlace: boolean;
  /** An enclosing step has a `protect`. */
  protects: boolean;
  onConflict: PlannedStep['onConflict'];
}

const ALONE: Surroundings = { parallel: false, shared: false, inPlace: false, protects: false, onConflict: 'fail' };

/** The key that limits which files a step's agent, or one that may work in its place, may change. */
export function limitOf(step: PlannedStep, agent: Agent): 'scope' | 'protect' | undefined {
  const agents = withRungs(agent);
  if (agents.some(({ scope }) => scope)) return 'scope';
  return [step, ...agents].some(({ protect }) => protect?.length) ? 'protect' : undefined;
}

/** Sets `parallel`, `isolate` and `onConflict` on every step, through sub-teams too. */
export function placeSteps(planning: Planning, steps: PlannedStep[], around = ALONE): void {
  const beside = new Set(partsOf(steps).flatMap((part) => [...overlapping(part)]));
  for (const step of steps) {
    const { draft, place } = planning.sites.get(step) as Site;
    const crowded = beside.has(step) || (step.each !== undefined && step.concurrency !== 1);
    const shared = (around.shared || crowded) && step.branch === undefined;
    const writer = step.kind === 'agent' && !step.agent.readonly ? step.agent : undefined;
    step.parallel = around.parallel || crowded || (step.bestOf ?? 1) > 1;

    const limit = writer && (limitOf(step, writer) ?? (around.protects ? 'protect' : undefined));
    const landsWhole = step.verify || step.commit !== undefined || limit;
    // A resume cannot tell what a job did in place from what its branch holds, and would do it twice.
    const isBranchJob = step.branch !== undefined && (step.kind === 'run' || writer !== undefined);
    if (draft.isolate || step.bestOf) step.isolate = 'written';
    else if (draft.isolate === false && writer && limit) {
      place
        .at('isolate')
        .keyError(`\`${writer.name}\` has a \`${limit}\`, which needs a worktree, so \`isolate\` cannot be false`);
    } else if (draft.isolate !== false && (landsWhole || (writer && shared && !around.inPlace))) {
      step.isolate = 'implied';
    } else if (isBranchJob || (draft.isolate !== false && writer && !around.inPlace)) step.isolate = 'writer';
    if (!draft.onConflict && step.isolate) step.onConflict = around.onConflict;

    const apart = step.isolate || (step.kind === 'team' && step.plan.isolate);
    const inner = step.kind === 'team' ? step.plan.steps : 'steps' in step && step.steps;
    if (!inner) continue;
    placeSteps(planning, inner, {
      parallel: step.parallel,
      shared: shared && !apart,
      inPlace: draft.isolate === false || (around.inPlace && !apart),
      protects: around.protects || Boolean(step.protect?.length),
      onConflict: draft.onConflict ? step.onConflict : around.onConflict,
    });
  }
}
