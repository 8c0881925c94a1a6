/** Ollama drops what does not fit its context, the task first, and reports no error. Only its counts show it. */
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { Usage } from '../../core/usage.ts';
import type { Endpoint } from '../../models/providers.ts';
import type { HttpProxy } from '../proxy.ts';
import type { Conversation } from './conversation.ts';

/** Ollama's smallest default context holds this many tokens. */
const LEAST_CONTEXT = 2048;
/** Tokenizers split text into words, numbers and runs of signs before they look for tokens, so each takes at least one. */
const PIECE = /[^\s\p{L}\p{N}]?[\p{L}\p{M}'’]+|\p{N}+|[^\s\p{L}\p{N}]+/gu;

export const DROPPED_INPUT =
  'Ollama dropped part of the conversation, which does not fit its context; ' +
  'start the server with a larger one, as in `OLLAMA_CONTEXT_LENGTH=64000 ollama serve`';

/** A template may leave out what the model itself wrote, so that is not counted. */
function textsOf({ role, content }: LanguageModelV3Message): string[] {
  if (role === 'system') return [content];
  if (role === 'user') return content.map((part) => (part.type === 'text' ? part.text : ''));
  if (role === 'tool')
    return content.map((part) => ('output' in part && 'value' in part.output ? `${part.output.value}` : ''));
  return [];
}

function leastTokens(messages: LanguageModelV3Message[]): number {
  return messages.flatMap(textsOf).join(' ').match(PIECE)?.length ?? 0;
}

/** Ollama drops whole messages first, which leaves a count that is too low for all that was sent. */
function countsTooFew({ prompt, lastInput }: Conversation, counted: number): boolean {
  // After a new message from the user, templates leave out earlier reasoning, so the count may rightly fall.
  const sameTurn = prompt.at(-1)?.role === 'tool';
  if (sameTurn && counted < lastInput) return true;
  const least = sameTurn ? lastInput + leastTokens(prompt.slice(-1)) : leastTokens(prompt);
  return counted < least && least > LEAST_CONTEXT;
}

/** Gives the context with which the model is loaded, or `Infinity` if the server does not say. */
async function contextOf({ baseUrl, id }: Endpoint, signal: AbortSignal, proxy?: HttpProxy): Promise<number> {
  try {
    const response = await (proxy?.fetch ?? fetch)(baseUrl.replace(/\/v1$/, '/api/ps'), { signal, redirect: 'error' });
    const { models } = (await response.json()) as { models: { name: string; context_length?: number }[] };
    return models.find(({ name }) => name === id || name === `${id}:latest`)?.context_length || Infinity;
  } catch {
    return Infinity;
  }
}

/**
 * Says whether the model lost part of the conversation, before or while it wrote a reply with this usage, and gives
 * its context.
 */
export async function checkContext(
  conversation: Conversation,
  { inputTokens, outputTokens }: Usage,
  { endpoint, signal, proxy }: { endpoint: Endpoint; signal: AbortSignal; proxy?: HttpProxy },
): Promise<{ dropped: boolean; context: number }> {
  const context = await contextOf(endpoint, signal, proxy);
  return { dropped: countsTooFew(conversation, inputTokens) || inputTokens + outputTokens > context, context };
}
