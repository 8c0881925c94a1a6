/** Each protocol has its own setting for how hard a model thinks, and each model its own highest level. */
import type { SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { Endpoint } from '../../models/providers.ts';
import type { Agent } from '../../plan/types.ts';

type Effort = NonNullable<Agent['effort']>;

/** Gemini 2.5 takes a number of tokens. The highest is the most that all of its models allow. */
const THINKING_BUDGETS: Record<Effort, number> = { low: 1024, medium: 8192, high: 16_384, max: 24_576 };

function highestLevel({ id, protocol }: Endpoint): string {
  if (protocol === 'anthropic') return /claude-opus-4-5/.test(id) ? 'high' : 'max';
  if (/gpt-[6-9]/.test(id)) return 'max';
  return /gpt-5\.[2-9]|gemini-4-(hydrogen|neon)/.test(id) ? 'xhigh' : 'high';
}

/** Gives the options for each package that may speak the endpoint's protocol. A package reads only its own. */
export function effortOptions(effort: Effort, endpoint: Endpoint): SharedV3ProviderOptions {
  const { id, protocol } = endpoint;
  const level = effort === 'max' ? highestLevel(endpoint) : effort;
  if (protocol === 'anthropic') return { anthropic: { effort: level } };
  if (protocol === 'google') {
    const setting = /gemini-2\./.test(id) ? { thinkingBudget: THINKING_BUDGETS[effort] } : { thinkingLevel: level };
    return { google: { thinkingConfig: setting } };
  }
  return {
    // On Responses, the package would leave the setting out for a model whose id it does not know.
    openai: { reasoningEffort: level, forceReasoning: true },
    openaiCompatible: { reasoningEffort: level },
    groq: { reasoningEffort: level },
    openrouter: { reasoning: { effort: effort === 'max' ? 'xhigh' : effort } },
  };
}
