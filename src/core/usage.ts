export interface Usage {
  /** Cached tokens included. */
  inputTokens: number;
  /** Reasoning included. */
  outputTokens: number;
  cachedTokens?: number;
  /** Null when unknown. */
  costUsd: number | null;
  /** What the provider's cache saved, less what writing to it cost. It may be below zero. */
  savedUsd?: number;
  /** The model has no list price, and was priced as its vendor's dearest. */
  estimatedPrice?: boolean;
}

/** Money and tokens, as a budget counts them. */
export interface Amount {
  usd: number;
  tokens: number;
}

export const amountOf = (usage: Usage): Amount => ({
  usd: usage.costUsd ?? 0,
  tokens: usage.inputTokens + usage.outputTokens,
});

/** What a worker that reports nothing has used. */
export const UNKNOWN_USAGE: Usage = { inputTokens: 0, outputTokens: 0, costUsd: null };

/** What a hold counts as once nobody can learn how much of it was spent. One that held no money had no price. */
export const lostUsage = ({ usd, tokens }: Amount): Usage => ({
  inputTokens: Math.floor(tokens),
  outputTokens: 0,
  costUsd: usd || null,
});

/** A sum of usage. `costUsd` is null if any part is unknown; `knownUsd` is the sum of the parts that are known. */
export interface Tally extends Usage {
  cachedTokens: number;
  knownUsd: number;
  /** The part of `knownUsd` that is an estimate: the holds of lost requests, and models with no list price. */
  estimatedUsd: number;
}

export const emptyTally = (): Tally => ({
  inputTokens: 0,
  outputTokens: 0,
  cachedTokens: 0,
  costUsd: 0,
  knownUsd: 0,
  estimatedUsd: 0,
});

/** Keeps 0.1 + 0.2 from showing as 0.30000000000000004. */
const sum = (a: number, b: number): number => Math.round((a + b) * 1e12) / 1e12;

export function addTo(tally: Tally, usage: Usage & Partial<Tally>): Tally {
  tally.inputTokens += usage.inputTokens;
  tally.outputTokens += usage.outputTokens;
  tally.cachedTokens += usage.cachedTokens ?? 0;
  tally.knownUsd = sum(tally.knownUsd, usage.knownUsd ?? usage.costUsd ?? 0);
  tally.estimatedUsd = sum(tally.estimatedUsd, usage.estimatedUsd ?? 0);
  if (usage.savedUsd) tally.savedUsd = sum(tally.savedUsd ?? 0, usage.savedUsd);
  tally.costUsd = tally.costUsd === null || usage.costUsd === null ? null : tally.knownUsd;
  return tally;
}

export function addUnder(tallies: Map<string, Tally>, name: string, usage: Usage): void {
  tallies.set(name, addTo(tallies.get(name) ?? emptyTally(), usage));
}
