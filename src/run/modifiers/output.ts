import { asText, readAnswer, readChoice } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import { failed } from '../outcome.ts';
import type { Modifier } from '../types.ts';

const MOST_REPAIRS = 2;

/** `output`: parses and validates the answer. An agent is shown its errors and asked again. */
export const output: Modifier = (next) => async (node, context) => {
  let done = await next(node, context);
  if (node.kind === 'agent' && node.choose && done.status === 'succeeded') {
    const { options, fallback } = node.choose;
    const agent = readChoice(asText(done.output), options);
    const message = `the leader did not name one of ${options.join(', ')}, so the task goes to ${fallback}`;
    if (!agent) context.run.note('warning', message, context.info.path);
    return { ...done, output: { agent: agent ?? fallback } };
  }
  for (let repairs = 0; node.output && done.status === 'succeeded'; repairs++) {
    const read = await readAnswer(asText(done.output), node.output);
    if ('value' in read) return { ...done, output: read.value };
    if (node.kind !== 'agent' || repairs === MOST_REPAIRS) {
      return failed(`its answer does not fit \`output\`: ${read.errors.join('; ')}`, done);
    }
    const feedback = { text: prompt('repair', read), answer: done.output, session: done.session };
    done = await next(node, { ...context, feedback });
  }
  return done;
};
