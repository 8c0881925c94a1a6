/** The checks that every dispatch passes. What can be known before a plan starts is checked then. */
import type { Agent, Mode, Plan } from '../plan/types.ts';
import { walk } from '../plan/walk.ts';
import { ancestorRefusal, type Dispatch, type ErrorStreaks } from './loops.ts';
import { adminRefusal, modeRefusal, narrower, PLAN_REFUSAL } from './mode.ts';
import { depthRefusal } from './nesting.ts';
import { checkPaths } from './paths.ts';

export interface Standing {
  mode: Mode;
  depth: number;
  maxDepth: number;
  cwd: string;
  /** The top of the workspace. */
  root: string;
  /** The steps' tasks came from `--task-file`, and are not searched for paths. */
  unscanned?: boolean;
  warn(message: string): void;
}

function taskRefusal(task: string | undefined, { mode, cwd, root, unscanned, warn }: Standing): string | undefined {
  if (!task || unscanned || mode === 'admin') return undefined;
  const { refusal, warnings } = checkPaths(task, cwd, root);
  for (const warning of warnings) warn(warning);
  return refusal;
}

function teamRefusal(plan: Plan, standing: Standing): string | undefined {
  const { mode } = standing;
  if (mode === 'plan') return PLAN_REFUSAL;
  for (const node of walk(plan.steps)) {
    const agents = [node.kind === 'agent' && node.agent, typeof node.onConflict === 'object' && node.onConflict];
    let refusal = agents.map((agent) => agent && modeRefusal(mode, agent)).find(Boolean);
    if ('task' in node) refusal ||= taskRefusal(node.task, standing);
    if (node.kind === 'team') {
      const inner = { ...standing, mode: narrower(mode, node.plan.mode) };
      if (node.plan.mode === 'admin' && mode !== 'admin') refusal ||= adminRefusal(node.plan.name);
      refusal ||= taskRefusal(node.plan.task, inner) ?? teamRefusal(node.plan, inner);
    }
    if (refusal) return `step ${node.id}: ${refusal}`;
  }
  return undefined;
}

/** Why a plan may not start. `task` is its task, where a person wrote that in a file or on the command line. */
export const planRefusal = (plan: Plan, task: string | undefined, standing: Standing): string | undefined =>
  teamRefusal(plan, standing) ?? depthRefusal(standing.depth, standing.maxDepth) ?? taskRefusal(task, standing);

/** Why an agent may not start now. The budget is the last check, and its runtime makes it before each request. */
export const jobRefusal = (
  agent: Agent,
  task: string,
  { mode, ancestors, streaks }: { mode: Mode; ancestors: Dispatch[]; streaks: ErrorStreaks },
): string | undefined =>
  modeRefusal(mode, agent) ?? ancestorRefusal(ancestors, { agent: agent.name, task }) ?? streaks.refusal(agent.name);
