import { SUCCEEDED } from '../../core/verdict.ts';
import { lastEntry } from '../../journal/records.ts';
import type { AskNode } from '../../plan/nodes.ts';
import { choiceIn, pause, putQuestion } from '../questions.ts';
import { type Result, resultOf } from '../result.ts';
import type { Step } from '../step.ts';

/** Asks a person for text, or for one of its choices. */
export default async function ask({ question, choices }: AskNode, step: Step): Promise<Result> {
  const { run, path } = step;
  const keys = step.keys();
  const past = lastEntry(step.record, 'decision', keys);
  if (past) return resultOf(SUCCEEDED, { output: run.secrets.reveal(past).note });

  const message = step.render(question);
  const given = await putQuestion(step, keys, { kind: 'ask', message, choices });
  if (step.interruption) return resultOf(step.interruption);
  const text = given?.decision === 'answer' ? given.note : undefined;
  const note = text !== undefined && choices ? choiceIn(text, choices) : text;
  if (note === undefined) {
    if (text !== undefined) step.note('warning', `${JSON.stringify(text)} is not one of the choices`);
    return resultOf(pause(step, keys[0], choices ? `${message.trimEnd()} (${choices.join(', ')})` : message));
  }
  run.commit({ type: 'decision', path, key: keys[0], decision: 'answer', note });
  return resultOf(SUCCEEDED, { output: note });
}
