import type { LanguageModelV3, LanguageModelV3Usage } from '@ai-sdk/provider';
import type { Usage } from '../../core/usage.ts';
import type { WorstCase } from '../../models/job-budget.ts';
import { findPrices } from '../../models/prices.ts';
import type { Endpoint } from '../../models/providers.ts';
import { backoff, pause, sleep, whilePaused } from '../backoff.ts';
import type { Answer, Host } from '../types.ts';
import type { Conversation } from './conversation.ts';
import { classify, type Fault } from './errors.ts';
import { post, trackRequest } from './http.ts';
import { type Reply, readReply } from './stream.ts';

export type Failure = Extract<Answer, { reason: string }>;
export const failure = (reason: string, status: Failure['status'] = 'failed'): Failure => ({
  status,
  reason,
  text: '',
});
export const STOPPED = failure('it was stopped');

const CAP_VARIABLE = 'PANCODE_MAX_OUTPUT_TOKENS';
/** A reply with less room than this is not worth its input. */
const LEAST_CAP = 128;
/** Most replies fit in this, so a request takes it rather than wait for its full cap. */
const ENOUGH_CAP = 4096;

/** Loads only the provider package in use. */
async function loadModel(endpoint: Endpoint): Promise<LanguageModelV3> {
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

/** Jobs share a model, since each model compiles its own parsers. */
function modelAt(endpoint: Endpoint): Promise<LanguageModelV3> {
  const key = JSON.stringify(endpoint);
  const model = models.get(key) ?? loadModel(endpoint);
  models.set(key, model);
  return model;
}

/**
 * Opens one job's client for its model. The function gets the next whole reply, within the budget and through retries.
 */
export async function openClient(
  endpoint: Endpoint,
  host: Host,
): Promise<((conversation: Conversation) => Promise<Reply | Failure>) | Failure> {
  const { budget, signal } = host;
  const name = `${endpoint.provider}/${endpoint.id}`;
  const responses = endpoint.protocol === 'responses';
  const prices = await findPrices(endpoint);
  if (!prices && budget.needsPrice) {
    const fix = `set providers.${endpoint.provider}.price, or use \`budget.tokens\``;
    return failure(`${name} has no known price, so a \`usd\` budget cannot hold; ${fix}`, 'refused');
  }
  const most = Number(host.env[CAP_VARIABLE] || (endpoint.protocol === 'openai' ? 16_384 : 32_000));
  if (!Number.isInteger(most) || most < 1) return failure(`${CAP_VARIABLE} must be a whole number above 0`);
  const model = await modelAt(endpoint);

  let enough = ENOUGH_CAP;

  function worstCase({ mostInput }: Conversation, least: number): WorstCase {
    const { input, output } = prices?.worst(mostInput) ?? { input: 0, output: 0 };
    const fixed = { usd: mostInput * input, tokens: mostInput };
    return { fixed, unit: { usd: output, tokens: 1 }, most, enough, least };
  }

  function priced({ inputTokens: input, outputTokens: output }: LanguageModelV3Usage): Usage | undefined {
    if (input.total === undefined || output.total === undefined) return undefined;
    const tokens = { inputTokens: input.total, outputTokens: output.total, cachedTokens: input.cacheRead };
    return { ...tokens, costUsd: prices?.cost({ ...tokens, cacheWriteTokens: input.cacheWrite }) ?? null };
  }

  /** `cut` is the last reply, which a lowered cap cut off. */
  async function send(
    conversation: Conversation,
    cut?: { cap: number; text: string },
  ): Promise<Reply | Failure | Fault> {
    const held = await budget.holdRequest(worstCase(conversation, cut ? cut.cap + 1 : LEAST_CAP));
    if ('reason' in held) {
      const reason = `the answer was cut off at ${cut?.cap} tokens, all that the budget could pay for; raise \`budget\` and resume`;
      return { ...failure(cut ? reason : held.reason, 'over-budget'), text: cut?.text ?? '' };
    }
    const { hold, cap } = held;
    const request = trackRequest(signal);
    try {
      await whilePaused(endpoint, signal);
      signal.throwIfAborted();
      const { stream } = await model.doStream({
        prompt: conversation.prompt,
        // OpenAI's Responses would otherwise make every optional argument a required one.
        tools: responses ? conversation.tools.map((tool) => ({ ...tool, strict: false })) : conversation.tools,
        maxOutputTokens: cap,
        abortSignal: request.signal,
        providerOptions: responses ? { openai: { store: false } } : undefined,
      });
      const reply = await readReply(stream);
      const usage = priced(reply.usage);
      if (usage) hold.charge(usage, name);
      hold.close({ lost: !usage });
      if (reply.finish.unified !== 'length' || cap === most) return flawIn(reply, cap) ?? reply;
      // This job writes long replies, so from now on it waits for the money that others only hold.
      enough = most;
      return send(conversation, { cap, text: reply.text });
    } catch (error) {
      const fault = request.started ? classify(error, request, endpoint) : undefined;
      hold.close({ lost: fault?.lost });
      return fault ?? failure(`no request to ${name} could be made: ${error}`);
    }
  }

  return async (conversation) => {
    for (let attempt = 1; ; attempt++) {
      await whilePaused(endpoint, signal);
      const result = await send(conversation);
      if (signal.aborted) return STOPPED;
      if (!('attempts' in result)) return result;

      const { reason, attempts, fatal, shared, wait = backoff(attempt) } = result;
      if (attempt >= attempts) return { ...failure(attempt > 1 ? `${reason}; tried ${attempt} times` : reason), fatal };
      if (!shared || pause(endpoint, wait)) host.warn(`${reason}; trying again in ${Math.ceil(wait / 1000)}s`);
      if (!shared) await sleep(wait, signal);
    }
  };
}

/** Says why a reply that came whole is still of no use. */
function flawIn({ finish, text }: Reply, cap: number): Failure | Fault | undefined {
  if (finish.unified === 'length') {
    const cut = `the answer was cut off at ${cap} tokens, or at the limit of the model's output or context`;
    return { ...failure(`${cut}; ask for less, or raise ${CAP_VARIABLE}`), text };
  }
  if (finish.unified === 'stop' || finish.unified === 'tool-calls') return undefined;
  // Servers have their own words for a normal end; Gemini's others are all failures, and it writes them in capitals.
  if (finish.unified === 'other' && finish.raw !== finish.raw?.toUpperCase()) return undefined;
  const reason = `the provider stopped the answer (${finish.raw ?? finish.unified})`;
  return { reason, lost: false, attempts: finish.unified === 'error' ? 3 : 1 };
}
