import { findProvider } from '@pydantic/genai-prices';
import { expect, test } from 'vitest';
import { findPrices, VENDORS } from '../../src/models/prices.ts';
import { defaultModel, findEndpoint, PROVIDERS } from '../../src/models/providers.ts';

const costOf = async (model, tokens) => (await findPrices(model))?.cost(tokens) ?? null;

const KEYS = { ANTHROPIC_API_KEY: 'a', OPENAI_API_KEY: 'o', GOOGLE_API_KEY: 'g', OPENROUTER_API_KEY: 'r' };

test.each([
  ['anthropic/m', {}, { ANTHROPIC_BASE_URL: 'http://host/' }, { baseUrl: 'http://host/v1', apiKey: 'a' }],
  ['anthropic/m', {}, { ANTHROPIC_BASE_URL: 'http://host/v1' }, { baseUrl: 'http://host/v1' }],
  ['google/m', {}, { GOOGLE_GEMINI_BASE_URL: 'http://host' }, { baseUrl: 'http://host/v1beta', apiKey: 'g' }],
  ['openai/m', {}, {}, { protocol: 'responses' }],
  ['openai/m', {}, { OPENAI_BASE_URL: 'http://host/v1' }, { protocol: 'openai' }],
  ['openai/m', { openai: { price: { input: 1, output: 2 } } }, {}, { apiKey: 'o', price: { input: 1 } }],
  ['openrouter/maker/m:free', {}, {}, { id: 'maker/m:free', apiKey: 'r' }],
  ['ollama/m', {}, {}, { protocol: 'openai', apiKey: undefined }],
  ['own/m', { own: { baseUrl: 'http://host' } }, {}, { protocol: 'openai', apiKey: undefined }],
  ['own/m', { own: { apiKeyEnv: 'OPENAI_API_KEY' } }, {}, { reason: expect.stringContaining('providers.own.baseUrl') }],
  ['openai/m', {}, { OPENAI_API_KEY: '' }, { reason: expect.stringContaining('set OPENAI_API_KEY') }],
  ['constructor/m', {}, {}, { reason: expect.stringContaining('PROVIDER/ID') }],
])('%s with %j and %j', (model, providers, env, expected) => {
  expect(findEndpoint(model, providers, { ...KEYS, ...env })).toMatchObject(expected);
});

test('every default model has a price, so a usd budget works with no setting', async () => {
  for (const [name, value] of Object.entries(KEYS)) {
    const env = { [name]: value };
    const endpoint = findEndpoint(defaultModel(env), {}, env);
    expect(PROVIDERS[endpoint.provider].keyVariables).toContain(name);
    expect(await costOf(endpoint, { inputTokens: 1000, outputTokens: 0 })).toBeGreaterThan(0);
  }
});

test('the worst case holds the cache-write premium and the long-context tier', async () => {
  const prices = await findPrices({ provider: 'anthropic', id: 'claude-sonnet-4-5' });
  expect(prices.worst(200_000)).toEqual({ input: 3.75 / 1e6, output: 15 / 1e6 });
  expect(prices.worst(200_001)).toEqual({ input: 7.5 / 1e6, output: 22.5 / 1e6 });
  expect(prices.cost({ inputTokens: 1e6, cachedTokens: 5e5, outputTokens: 0 })).toBeCloseTo(3 + 0.3);
});

test("a team's own provider is priced by its address, never by a model's name", async () => {
  const tokens = { inputTokens: 1e6, outputTokens: 0 };
  expect(await costOf({ provider: 'own', baseUrl: 'http://localhost', id: 'gpt-4o' }, tokens)).toBeNull();
  expect(await costOf({ provider: 'own', baseUrl: 'https://api.openai.com/v1', id: 'gpt-4o' }, tokens)).toBe(2.5);
  expect(await costOf({ id: 'gpt-4o' }, tokens)).toBe(2.5);
});

test.each([
  [{ id: 'claude-opus-9' }, 60],
  [{ id: 'gpt-9-sol' }, 95],
  [{ id: 'gpt-9-pro' }, 330],
  [{ id: 'auto-gemini-9' }, 24],
  [{ provider: 'google', id: 'auto' }, 24],
  [{ provider: 'openai', baseUrl: 'https://api.openai.com/v1', id: 'new' }, 95],
  [{ provider: 'openai', baseUrl: 'http://localhost/v1', id: 'gpt-9' }, 95],
  [{ provider: 'own', baseUrl: 'https://api.anthropic.com/v1', id: 'new' }, 60],
  [{ provider: 'openrouter', baseUrl: 'https://openrouter.ai/api/v1', id: 'anthropic/claude-opus-9' }, 60],
])("%j has no list price, and is estimated at its vendor's dearest", async (model, usd) => {
  const prices = await findPrices(model);
  expect(prices.estimated).toBe(true);
  expect(prices.cost({ inputTokens: 1e6, outputTokens: 1e6 })).toBe(usd);
});

test.each([
  { id: 'qwen-local' },
  { id: '' },
  { provider: 'openai', baseUrl: 'http://localhost/v1', id: 'gpt-oss:local' },
  { provider: 'own', baseUrl: 'http://localhost/v1', id: 'claude-opus-9' },
  { provider: 'openrouter', baseUrl: 'https://openrouter.ai/api/v1', id: 'maker/new' },
])("%j is no vendor's model, and has no price", async (model) => {
  expect(await findPrices(model)).toBeNull();
});

test('the size of a context in an id does not hide its list price', async () => {
  const prices = await findPrices({ id: 'claude-opus-5-5[1m]' });
  expect(prices.estimated).toBeUndefined();
  expect(prices.cost({ inputTokens: 1e6, outputTokens: 0 })).toBe(4);
});

test.each(VENDORS)('no listed model of $provider is as new as $dearest and dearer', async (vendor) => {
  const generation = (id) => Number(/\d+/.exec(id)?.[0]);
  const rate = (id) => costOf({ id }, { inputTokens: 1000, outputTokens: 1000 });
  const current = findProvider({ providerId: vendor.provider })
    .models.map(({ id }) => id)
    .filter((id) => vendor.ids.test(id) && generation(id) >= generation(vendor.dearest));
  expect(current).toContain(vendor.dearest);
  for (const id of current) expect(await rate(id), id).toBeLessThanOrEqual(await rate(vendor.dearest));
});
