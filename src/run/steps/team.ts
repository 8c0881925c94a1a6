import { asText } from '../../language/answers.ts';
import { render } from '../../language/template.ts';
import { bindInputs } from '../../plan/bind.ts';
import type { TeamNode } from '../../plan/types.ts';
import { walk } from '../../plan/walk.ts';
import { narrower } from '../../policy/mode.ts';
import { withBudget } from '../modifiers/budget.ts';
import { landPending } from '../modifiers/land.ts';
import { crashed } from '../outcome.ts';
import { runGraph } from '../scheduler.ts';
import type { Context, Done, Handler } from '../types.ts';
import { inScratch, inWorktree, keep } from '../worktrees.ts';

/** Runs the steps of `context.plan`. The output is the team's result text. */
export async function runSteps(context: Context): Promise<Done> {
  const { plan, vars } = context;
  const { inner = {}, ...done } = (await runGraph(plan.steps, context)).whole;
  if (plan.result === undefined) return { ...done, output: asText(done.output) };
  try {
    const previous = plan.steps.map(({ id }) => inner[id]).findLast((step) => step && !step.skipped);
    return { ...done, output: render(plan.result, { ...vars, previous, steps: (id) => inner[id] }, plan.partials) };
  } catch (error) {
    return { ...done, output: '', ...(done.status === 'succeeded' && crashed(error)) };
  }
}

/** Runs `context.plan` where its mode and `isolate` say. */
export async function runTeam(context: Context): Promise<Done> {
  const { plan, workspace, mode } = context;
  if (!workspace.checkout) return runSteps(context);
  if (mode === 'review' && !workspace.throwaway) {
    const scripts = [...walk(plan.steps)].some((node) => node.kind === 'run' || node.verify !== undefined);
    return scripts ? inScratch(context, runSteps) : runSteps(context);
  }
  if (!plan.isolate) return runSteps(context);
  const [done] = await landPending(await inWorktree(context, runSteps), context);
  return keep(done, context);
}

/** The context in which a team starts: it sees nothing of the steps around it. */
export const teamContext = (
  outer: Context,
  plan: Context['plan'],
  task: string,
  inputs: Record<string, unknown>,
): Context => ({
  ...outer,
  plan,
  mode: narrower(outer.mode, plan.mode),
  vars: { task, inputs, steps: () => undefined, last: () => undefined },
  followed: [],
  recap: undefined,
});

export const team: Handler<TeamNode> = (node, context) => {
  const { plan } = node;
  const rendered = (value: unknown): unknown =>
    typeof value === 'string' ? render(value, context.vars, context.plan.partials) : value;
  const given = Object.fromEntries(Object.entries(node.inputs).map(([name, value]) => [name, rendered(value)]));
  const inner = teamContext(context, plan, context.vars.task, bindInputs(plan, given));
  if (node.task !== undefined) inner.vars.task = rendered(node.task) as string;
  else if (plan.task !== undefined) inner.vars.task = render(plan.task, inner.vars, plan.partials);
  return withBudget(`team ${plan.name}`, plan.budget, inner, runTeam);
};
