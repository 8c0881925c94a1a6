import type { ModelPrice } from '@pydantic/genai-prices';
import type { Provider } from '../plan/types.ts';

export interface Tokens {
  /** The count includes tokens read from and written to the cache. */
  inputTokens: number;
  /** The count includes reasoning. */
  outputTokens: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
}

export interface Prices {
  /**
   * Gives the USD for one request. A long-context tier is chosen by `inputTokens`, so sums of requests may come out
   * high.
   */
  cost(tokens: Tokens): number;
  /** Gives the most, in USD, that one token can cost in a request with up to this much input. */
  worst(inputTokens: number): { input: number; output: number };
}

/** With only an `id`, such as a CLI reports, the provider is taken to be the model's maker. */
export interface PricedModel {
  id: string;
  provider?: string;
  baseUrl?: string;
  price?: Provider['price'];
}

const MILLION = 1e6;
const LISTED = new Set(['anthropic', 'openai', 'google', 'openrouter']);

/** Gives the written price, or else the list price, or else null. */
export async function findPrices({ id, provider, baseUrl, price }: PricedModel): Promise<Prices | null> {
  if (price)
    return pricesOf({ input_mtok: price.input, output_mtok: price.output, cache_read_mtok: price.cachedInput });

  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  // A team's name for a provider says nothing of who sends the bill; its address does.
  const byAddress = provider !== undefined && !LISTED.has(provider);
  const providerId = byAddress ? baseUrl && findProvider({ providerApiUrl: baseUrl })?.id : provider;
  if (byAddress && !providerId) return null;
  const listed = calcPrice({}, id, { providerId });
  return listed && pricesOf(listed.model_price);
}

function pricesOf(list: ModelPrice): Prices {
  /** Gives a price at each tier that this much input has passed. The last is the one in force. */
  const tiers = (key: string, input: number): number[] => {
    const price = list[key];
    if (typeof price !== 'object') return price === undefined ? [] : [price];
    return [price.base, ...price.tiers.filter(({ start }) => input > start).map((tier) => tier.price)];
  };
  return {
    cost({ inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 }) {
      const rate = (key: string) => tiers(key, inputTokens).at(-1);
      const input = rate('input_mtok') ?? 0;
      const total =
        Math.max(0, inputTokens - cachedTokens - cacheWriteTokens) * input +
        cachedTokens * (rate('cache_read_mtok') ?? input) +
        cacheWriteTokens * (rate('cache_write_mtok') ?? input) +
        outputTokens * (rate('output_mtok') ?? 0);
      return total / MILLION;
    },
    worst(inputTokens) {
      const most = (...keys: string[]) => Math.max(0, ...keys.flatMap((key) => tiers(key, inputTokens))) / MILLION;
      return { input: most('input_mtok', 'cache_read_mtok', 'cache_write_mtok'), output: most('output_mtok') };
    },
  };
}
