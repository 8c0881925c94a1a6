import type { Usage } from '../../core/usage.ts';
import type { Hold } from '../../models/job-budget.ts';
import { findPrices, type Prices, type Tokens } from '../../models/prices.ts';
import { splitModel } from '../../models/providers.ts';
import type { AgentJob } from '../types.ts';

export interface Spend extends Tokens {
  model?: string;
  /** If this is absent, the tokens are priced here. */
  costUsd?: number;
  /** Its cost comes later, in a total. */
  costFollows?: boolean;
}

const COUNTS = ['inputTokens', 'outputTokens', 'cachedTokens', 'cacheWriteTokens'] as const;
const amount = (value: unknown): number => (typeof value === 'number' && value > 0 && value < 1e12 ? value : 0);
const counts = (count: (name: (typeof COUNTS)[number]) => unknown) =>
  Object.fromEntries(COUNTS.map((name) => [name, amount(count(name))])) as Required<Tokens>;

/** A price under `providers` comes first: that of the model's provider, or else one under the runtime's name. */
export function pricesFor({ agent, providers }: AgentJob, model = ''): Promise<Prices | null> {
  const price = providers[splitModel(agent.model, providers)?.provider ?? agent.runtime]?.price;
  return findPrices({ id: model.replace(/^.*\//, ''), price });
}

/** A meter charges one process's usage reports to its hold, in order. */
export class Meter {
  /** This is all that the process used, if it said so at its end. */
  total?: Spend;
  charged = false;
  reports = 0;
  /** This is the most input in one report. */
  largest = 0;
  /** Tokens were charged whose cost has yet to come. */
  owed = false;
  #settled: Promise<unknown>;
  #model?: string;
  #tokens = counts(() => 0);
  #cost = 0;

  constructor(
    private readonly job: AgentJob,
    private readonly hold: Hold,
    private readonly onCharge: (usage: Usage, within: boolean, model?: string) => void,
  ) {
    this.#model = job.agent.model;
    // The price list loads while the CLI starts.
    this.#settled = pricesFor(job);
  }

  /** Charges new usage. */
  add(spend: Spend): void {
    const tokens = counts((name) => spend[name]);
    this.reports++;
    this.largest = Math.max(this.largest, tokens.inputTokens);
    this.#settled = this.#settled.then(() => this.#charge(spend, tokens, amount(spend.costUsd) || undefined));
  }

  /**
   * Call this once the process has ended. It charges what the reports missed of `total`, whose cost replaces the list
   * price.
   */
  async close(): Promise<void> {
    await this.#settled;
    const { total } = this;
    if (!total) return;
    const cost = amount(total.costUsd) ? amount(total.costUsd) - this.#cost : undefined;
    if (cost !== undefined) this.owed = false;
    await this.#charge(
      total,
      counts((name) => amount(total[name]) - this.#tokens[name]),
      cost,
    );
  }

  async #charge({ model, costFollows }: Spend, tokens: Required<Tokens>, stated?: number): Promise<void> {
    const { inputTokens, outputTokens, cachedTokens } = tokens;
    if (inputTokens + outputTokens === 0 && Math.abs(stated ?? 0) < 1e-9) return;
    if (typeof model === 'string') this.#model = model;
    const prices = stated === undefined ? await pricesFor(this.job, this.#model) : null;
    const cost = stated ?? prices?.cost(tokens);
    if (cost === undefined && costFollows) this.owed = true;
    this.#tokens = counts((name) => this.#tokens[name] + tokens[name]);
    this.#cost += cost ?? 0;
    this.charged = true;
    const usage: Usage = { inputTokens, outputTokens, cachedTokens, costUsd: cost ?? (costFollows ? 0 : null) };
    if (prices?.estimated && !costFollows) usage.estimatedPrice = true;
    this.onCharge(usage, this.hold.charge(usage, this.#model), this.#model);
  }
}
