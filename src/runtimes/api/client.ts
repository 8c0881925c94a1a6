import type { Usage } from '../../core/usage.ts';
import { classifyFinish, endsInCall } from '../../models/errors.ts';
import type { WorstCase } from '../../models/job-budget.ts';
import { findPrices, savingOn } from '../../models/prices.ts';
import { type Endpoint, isOllama } from '../../models/providers.ts';
import { backoff, pause, sleep, whilePaused } from '../backoff.ts';
import { isLoopback, proxyFor } from '../proxy.ts';
import type { Answer, Host } from '../types.ts';
import type { Conversation } from './conversation.ts';
import { type Dialect, modelAt } from './dialects.ts';
import { type Fault, faultOf } from './errors.ts';
import { trackRequest } from './http.ts';
import { DROPPED_INPUT, droppedInput } from './ollama.ts';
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

/** Some servers leave reasoning out of the cap. By model, this is the most that one reply was billed outside it. */
const uncappedTokens = new Map<string, number>();

/**
 * Opens one job's client for its model. The function gets the next whole reply, within the budget and through retries.
 */
export async function openClient(
  endpoint: Endpoint,
  host: Host,
): Promise<((conversation: Conversation) => Promise<Reply | Failure>) | Failure> {
  const { budget, signal } = host;
  const name = `${endpoint.provider}/${endpoint.id}`;
  const prices = await findPrices(endpoint);
  if (!prices && budget.needsPrice) {
    const fix = `set providers.${endpoint.provider}.price, or use \`budget.tokens\``;
    return failure(`${name} has no known price, so a \`usd\` budget cannot hold; ${fix}`, 'refused');
  }
  const most = Number(host.env[CAP_VARIABLE] || (endpoint.protocol === 'openai' ? 16_384 : 32_000));
  if (!Number.isInteger(most) || most < 1) return failure(`${CAP_VARIABLE} must be a whole number above 0`);
  const url = new URL(endpoint.baseUrl);
  const ollama = isOllama(endpoint);
  // A proxy could not reach an Ollama on this machine.
  const proxy = ollama && isLoopback(url) ? undefined : proxyFor(url, host.env);

  let enough = ENOUGH_CAP;

  function worstCase({ mostInput }: Conversation, least: number): WorstCase {
    const { input, output } = prices?.worst(mostInput) ?? { input: 0, output: 0 };
    const uncapped = uncappedTokens.get(name) ?? 0;
    const fixed = { usd: mostInput * input + uncapped * output, tokens: mostInput + uncapped };
    return { fixed, unit: { usd: output, tokens: 1 }, most, enough, least };
  }

  /** Gives nothing if the server did not count. Some that do not count report zeros. */
  function priced({ usage, text }: Reply, dialect: Dialect): Usage | undefined {
    const { inputTokens: input, outputTokens: output } = usage;
    const billed = dialect.billed?.(usage);
    const inputTokens = Math.max(0, input.total ?? 0);
    if (billed === undefined && (!inputTokens || output.total === undefined)) return undefined;
    const outputTokens = Math.max(0, output.total ?? 0) || Buffer.byteLength(text);
    const counts = { inputTokens, outputTokens, cachedTokens: input.cacheRead };
    const tokens = { ...counts, ...savingOn({ ...counts, cacheWriteTokens: input.cacheWrite }, prices) };
    if (billed !== undefined) return { ...tokens, costUsd: billed };
    const costUsd = prices?.cost({ ...tokens, cacheWriteTokens: input.cacheWrite }) ?? null;
    return { ...tokens, costUsd, ...(prices?.estimated && { estimatedPrice: true }) };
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
    const request = trackRequest(signal, proxy);
    const model = modelAt(endpoint);
    try {
      await whilePaused(endpoint, signal);
      signal.throwIfAborted();
      const { prompt, tools } = conversation;
      const stream = await model.stream({ prompt, tools, maxOutputTokens: cap, abortSignal: request.signal });
      const reply = await readReply(stream, request, host.replying);
      const usage = priced(reply, model.dialect);
      const overCap = (usage?.outputTokens ?? 0) - cap;
      uncappedTokens.set(name, Math.max(uncappedTokens.get(name) ?? 0, reply.unlistedTokens, overCap));
      if (usage) hold.charge(usage, name);
      hold.close({ lost: !usage });
      const dropped = ollama && usage && (await droppedInput(conversation, usage, { endpoint, ...request }));
      if (dropped) return failure(DROPPED_INPUT);
      if (classifyFinish(reply.finish) !== 'cut-off' || cap === most) return flawIn(reply, cap) ?? reply;
      // This job writes long replies, so from now on it waits for the money that others only hold.
      enough = most;
      return send(conversation, { cap, text: reply.text });
    } catch (error) {
      const fault = request.started ? faultOf(error, request, endpoint) : undefined;
      hold.close({ lost: fault?.lost });
      if (fault?.refusal && model.adapt(fault.refusal)) return send(conversation, cut);
      return fault ?? failure(`no request to ${name} could be made: ${error}`);
    }
  }

  return async (conversation) => {
    for (let attempt = 1; ; attempt++) {
      await whilePaused(endpoint, signal);
      const result = await send(conversation);
      if (signal.aborted) return STOPPED;
      if (!('attempts' in result)) return result;

      const { reason, attempts, fatal, resetsAt, down, shared, wait = backoff(attempt) } = result;
      if (attempt >= attempts)
        return { ...failure(attempt > 1 ? `${reason}; tried ${attempt} times` : reason), fatal, resetsAt, down };
      if (!shared || pause(endpoint, wait)) host.warn(`${reason}; trying again in ${Math.ceil(wait / 1000)}s`);
      if (!shared) await sleep(wait, signal);
    }
  };
}

/** Says why a reply that came whole is still of no use. */
function flawIn({ finish, text, calls }: Reply, cap: number): Failure | Fault | undefined {
  // A server that cannot parse a call drops it, and the words before it would pass for the answer.
  if (endsInCall(finish) && calls.length === 0) {
    return { reason: 'the model called a tool, but the provider sent no call', lost: false, attempts: 3 };
  }
  const kind = classifyFinish(finish);
  if (kind === 'whole') return undefined;
  if (kind === 'cut-off') {
    const cut = `the answer was cut off at ${cap} tokens, or at the limit of the model's output or context`;
    return { ...failure(`${cut}; ask for less, or raise ${CAP_VARIABLE}`), text };
  }
  const reason = `the provider stopped the answer (${finish.slice(0, 100)})`;
  return { reason, lost: false, attempts: kind === 'filtered' ? 1 : 3 };
}
