import { expect, test } from 'vitest';
import { findPrices } from '../../src/models/prices.ts';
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
  expect(await costOf({ provider: 'openai', id: 'no-such-model' }, tokens)).toBeNull();
});
