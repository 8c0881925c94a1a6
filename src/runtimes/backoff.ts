import { setTimeout } from 'node:timers/promises';
import type { Endpoint } from '../models/providers.ts';

type Target = Pick<Endpoint, 'provider' | 'baseUrl'>;

/** For each provider, the time before which no worker of this process sends to it. */
const reopens = new Map<string, number>();
const keyOf = ({ provider, baseUrl }: Target): string => `${provider} ${baseUrl}`;
const remaining = (endpoint: Target): number => (reopens.get(keyOf(endpoint)) ?? 0) - performance.now();

/** Half a second after the first attempt, doubled each time. */
export const backoff = (attempt: number): number => 250 * 2 ** attempt;

/** Ends early on the signal. A little is added at random, so that workers do not all wake together. */
export const sleep = (ms: number, signal: AbortSignal): Promise<void> =>
  setTimeout(ms * (1 + Math.random() / 10), undefined, { signal }).catch(() => {});

/** Holds back all of a provider's workers. True if they were not waiting already. */
export function pause(endpoint: Target, ms: number): boolean {
  const before = remaining(endpoint);
  if (ms > before) reopens.set(keyOf(endpoint), performance.now() + ms);
  return before <= 0;
}

export async function whilePaused(endpoint: Target, signal: AbortSignal): Promise<void> {
  while (remaining(endpoint) > 0 && !signal.aborted) await sleep(remaining(endpoint), signal);
}
