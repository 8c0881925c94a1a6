import { type Cause, isOrdinaryFailure } from '../../core/verdict.ts';
import type { EntryOf } from '../../journal/events.ts';
import { lastEntry } from '../../journal/records.ts';
import { asText } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import type { EscalateNode, StepNode } from '../../plan/nodes.ts';
import type { Result } from '../result.ts';
import { concludedSince } from '../resume.ts';
import type { Input, Step } from '../step.ts';

/** The failures that a better agent might not have. */
const ESCALATED: Cause[] = ['verify', 'output', 'scope', 'protect'];
const MOST_SHOWN = 4000;

/** The rung that is to work, from 2, and what it is told. */
type Escalation = Pick<EntryOf<'escalate'>, 'rung' | 'told'>;

/** When an agent has used its retries, the next starts afresh. A resume goes on at the rung that was cut short. */
export default async function escalate({ body, rungs }: EscalateNode, step: Step, input: Input): Promise<Result> {
  const { run, path, record } = step;
  const keys = step.keys(input.tries);
  const rungAt = (number: number): StepNode | undefined => rungs[number - 2];

  function climb({ rung, told }: Escalation): Promise<Result> {
    const text = [input.feedback?.text, told].filter(Boolean).join('\n\n');
    const feedback = { text, answers: [], direct: true, after: input.trail.after };
    return step.child({ type: 'rung', number: rung }, rungAt(rung) as StepNode, { ...input, feedback });
  }

  const past = lastEntry(record, 'escalate', keys);
  const reached = record && past && !concludedSince(record, past.seq) && rungAt(past.rung) ? past : undefined;
  let result = await (reached ? climb(reached) : step.enter(body, input));
  for (let rung = (reached?.rung ?? 1) + 1; rungAt(rung); rung++) {
    const { verdict, value } = result;
    if (!isOrdinaryFailure(verdict) || !ESCALATED.includes(verdict.cause) || step.interruption) break;
    step.note('info', `${verdict.reason}; escalating, ${rung - 1} of ${rungs.length}`);
    const told = prompt('escalated', { reason: verdict.reason, answer: asText(value.output).slice(0, MOST_SHOWN) });
    run.emit({ type: 'escalate', path, key: keys[0], rung, told });
    result = await climb({ rung, told });
  }
  return result;
}
