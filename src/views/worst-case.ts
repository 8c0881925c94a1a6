/** How far agents that spend first and report afterwards could pass a plan's ceiling. */
import { findPrices, type Prices } from '../models/prices.ts';
import { splitModel } from '../models/providers.ts';
import type { Agent, Plan, PlannedStep } from '../plan/types.ts';
import { agentsOf, agentsOn } from '../plan/walk.ts';
import { ASSUMED_PRICE, REQUESTS_AHEAD } from '../runtimes/cli/headroom.ts';
import { pricesFor } from '../runtimes/cli/meter.ts';
import { runtimes } from '../runtimes/index.ts';
import { count, dollars, number, oneLine } from './text.ts';

/** This is a full context with nothing cached, and a very long reply. */
const LARGEST_REQUEST = { inputTokens: 200_000, outputTokens: 32_000 };

/** An agent that leaves its runtime open may get a CLI. */
const mayBeCli = ({ runtime, command, model }: Agent, { providers }: Plan): boolean =>
  runtime ? Boolean(runtimes[runtime]?.cli) : !command && !splitModel(model, providers);

/** Gives a bound on how many CLIs these steps run at once. Steps that follow each other share a lane. */
function clisAtOnce(steps: PlannedStep[], plan: Plan): number {
  const lanes = new Map<string, number>();
  for (const step of steps) {
    const before = step.needs.find((id) => lanes.has(id)) ?? '';
    lanes.set(step.id, Math.max(lanes.get(before) ?? 0, clisIn(step, plan)));
    lanes.delete(before);
  }
  return [...lanes.values()].reduce((sum, clis) => sum + clis, 0);
}

function clisIn(step: PlannedStep, plan: Plan): number {
  const own = Number(agentsOn(step).some((agent) => mayBeCli(agent, plan)));
  let inner = 0;
  if (step.kind === 'team') inner = clisAtOnce(step.plan.steps, step.plan);
  if ('steps' in step) inner = clisAtOnce(step.steps, plan);
  const listed = step.each && 'list' in step.each ? step.each.list.length : plan.limits.concurrency;
  const items = step.each ? Math.min(listed, step.concurrency ?? listed) : 1;
  return Math.max(own, inner) * items * (step.bestOf ?? 1);
}

async function clisText(plan: Plan): Promise<string | undefined> {
  const clis = Math.min(clisAtOnce(plan.steps, plan), plan.limits.concurrency);
  if (clis === 0) return undefined;
  const assumed = (await findPrices({ id: '', price: ASSUMED_PRICE })) as Prices;
  let dearest = 0;
  for (const { agent, plan: team } of agentsOf(plan)) {
    if (!mayBeCli(agent, team)) continue;
    const prices = await pricesFor({ agent, providers: team.providers }, agent.model);
    dearest = Math.max(dearest, (prices ?? assumed).cost(LARGEST_REQUEST));
  }
  const size = `${number(LARGEST_REQUEST.inputTokens)} tokens in and ${number(LARGEST_REQUEST.outputTokens)} out`;
  const who = clis === 1 ? 'an agent CLI makes' : `${clis} agent CLIs each make`;
  const over = dollars(clis * REQUESTS_AHEAD * dearest);
  return `${over} over, if near the ceiling ${who} ${count(REQUESTS_AHEAD, 'request')} of ${size} after small ones`;
}

/** Gives the lines for `plan`. There are none if the ceiling cannot be passed. */
export async function worstCaseText(plan: Plan): Promise<string[]> {
  const unheld = [...agentsOf(plan)].flatMap(({ agent: { name, runtime, command } }) => {
    if (runtime === 'acp') return `one whole task over for agent ${name}, unless it reports its cost as it goes`;
    return runtime === 'command' || (!runtime && command)
      ? `any amount over for agent ${name}, which reports nothing`
      : [];
  });
  return [await clisText(plan), ...new Set(unheld)].flatMap((line) => (line ? oneLine(line, 300) : []));
}
