import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Endpoint } from '../../models/providers.ts';
import { post } from './wire.ts';

/** Loads only the provider package in use. */
async function load(endpoint: Endpoint): Promise<LanguageModelV3> {
  const { id, provider, protocol } = endpoint;
  // Without a key of its own, a package would send its maker's key from the environment to this address.
  const settings = { baseURL: endpoint.baseUrl, apiKey: endpoint.apiKey ?? '', fetch: post };
  if (protocol === 'anthropic') return (await import('@ai-sdk/anthropic')).createAnthropic(settings)(id);
  if (protocol === 'google') return (await import('@ai-sdk/google')).createGoogleGenerativeAI(settings)(id);
  if (protocol === 'responses') return (await import('@ai-sdk/openai')).createOpenAI(settings).responses(id);
  // OpenAI's own package knows which of its models want `max_completion_tokens`.
  if (provider === 'openai') return (await import('@ai-sdk/openai')).createOpenAI(settings).chat(id);
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  return createOpenAICompatible({ ...settings, name: 'compatible', includeUsage: true })(id);
}

const models = new Map<string, Promise<LanguageModelV3>>();

/** Shared, since each model compiles its own parsers. */
export function modelAt(endpoint: Endpoint): Promise<LanguageModelV3> {
  const key = JSON.stringify(endpoint);
  const model = models.get(key) ?? load(endpoint);
  models.set(key, model);
  return model;
}
