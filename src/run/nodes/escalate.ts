import { type Cause, isOrdinaryFailure } from '../../core/verdict.ts';
import { asText } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import type { EscalateNode } from '../../plan/nodes.ts';
import type { Result } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** The failures that a better agent might not have. */
const ESCALATED: Cause[] = ['verify', 'output', 'scope', 'protect'];
const MOST_SHOWN = 4000;

/** When an agent has used its retries, the next starts afresh, and is told what failed. */
export default async function escalate({ body, rungs }: EscalateNode, step: Step, input: Input): Promise<Result> {
  let result = await step.enter(body, input);
  for (const [at, rung] of rungs.entries()) {
    const { verdict, value } = result;
    if (!isOrdinaryFailure(verdict) || !ESCALATED.includes(verdict.cause) || step.interruption) break;
    step.note('info', `${verdict.reason}; escalating, ${at + 1} of ${rungs.length}`);
    const told = prompt('escalated', { reason: verdict.reason, answer: asText(value.output).slice(0, MOST_SHOWN) });
    const text = [input.feedback?.text, told].filter(Boolean).join('\n\n');
    const feedback = { text, key: input.feedback?.text ?? '', answers: [], direct: true, after: input.trail.after };
    result = await step.child({ type: 'rung', number: at + 2 }, rung, { ...input, feedback });
  }
  return result;
}
