/** These turn `effort` into the words of each family of models. */
import type { Agent } from '../../plan/types.ts';

export type Effort = NonNullable<Agent['effort']>;

/** Older models take a number of thinking tokens. `max` is the default of Claude Code. */
export const THINKING_TOKENS: Record<Effort, number> = { low: 1024, medium: 8192, high: 16_384, max: 31_999 };

/** OpenAI's models call their highest level `xhigh`. */
export const openAiEffort = (effort: Effort): string => (effort === 'max' ? 'xhigh' : effort);
