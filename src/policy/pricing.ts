import { findPrices } from '../models/prices.ts';
import { addressOf, splitModel } from '../models/providers.ts';
import type { Agent, Plan } from '../plan/types.ts';
import { type Use, usesOf } from '../plan/uses.ts';

/** Gives the provider of an `api` agent, if its model has no price there. */
export async function unpricedProvider(
  { runtime = 'api', model }: Pick<Agent, 'runtime' | 'model'>,
  providers: Plan['providers'],
  env: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  const parts = runtime === 'api' ? splitModel(model, providers) : undefined;
  if (!parts) return undefined;
  const { provider } = parts;
  const baseUrl = addressOf(provider, providers, env);
  return (await findPrices({ ...parts, baseUrl, price: providers[provider]?.price })) ? undefined : provider;
}

const hasUsdBudget = ({ agent, levels }: Use): boolean =>
  [agent, ...levels.flatMap(({ step, plan }) => [step, plan])].some(({ budget }) => budget?.usd !== undefined);

/** Says why a `usd` budget that the user wrote could not hold the model of some agent. */
export async function priceRefusal(plan: Plan, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  for (const use of usesOf(plan)) {
    const provider = hasUsdBudget(use) && (await unpricedProvider(use.agent, use.plan.providers, env));
    if (!provider) continue;
    const fix = `set providers.${provider}.price, or use \`budget.tokens\``;
    return `agent ${use.agent.name}: ${use.agent.model} has no known price, so a \`usd\` budget cannot hold; ${fix}`;
  }
  return undefined;
}
