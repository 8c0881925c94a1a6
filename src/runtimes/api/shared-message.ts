/** What jobs share is a user message of its own, ahead of the task. Providers differ in how they come to cache it. */
import type { LanguageModelV3CallOptions, LanguageModelV3Message, LanguageModelV3TextPart } from '@ai-sdk/provider';
import type { Endpoint } from '../../models/providers.ts';
import { hash } from '../../plan/fingerprint.ts';

type Options = LanguageModelV3CallOptions;

/** The provider `openai` may have been pointed at a server with other models. */
const OPENAI_MODEL = /^(gpt-\d|o\d|codex-)/;
/** From GPT-5.6 on, a prefix is cached only where it is marked. Earlier models take no mark. */
const TAKES_BREAKPOINT = /^gpt-(5\.([6-9]|\d\d)|[6-9])/;
const BREAKPOINT = { openai: { promptCacheBreakpoint: { mode: 'explicit' } } };

const textsOf = ({ content }: LanguageModelV3Message) => content as LanguageModelV3TextPart[];

/**
 * Suits a request to its provider. One that `readsMarks` takes it as it is: OpenRouter also routes by the first user
 * message, which must therefore be the same for all.
 */
export function withSharedMessage(options: Options, { provider, id }: Endpoint, readsMarks: boolean): Options {
  const [system, shared, task, ...rest] = options.prompt;
  if (readsMarks || !system || shared?.role !== 'user' || task?.role !== 'user') return options;

  if (provider !== 'openai' || !OPENAI_MODEL.test(id)) {
    // Some models' chat templates refuse two user messages in a row.
    const text = [...textsOf(shared), ...textsOf(task)].map((part) => part.text).join('\n\n');
    return { ...options, prompt: [system, { role: 'user', content: [{ type: 'text', text }] }, ...rest] };
  }
  const marked = textsOf(shared).map((part) => ({ ...part, providerOptions: BREAKPOINT }));
  // OpenAI sends requests with the same key to the same cache.
  const openai = { ...options.providerOptions?.openai, promptCacheKey: hash(system, shared) };
  return {
    ...options,
    prompt: [system, TAKES_BREAKPOINT.test(id) ? { role: 'user', content: marked } : shared, task, ...rest],
    providerOptions: { ...options.providerOptions, openai },
  };
}
