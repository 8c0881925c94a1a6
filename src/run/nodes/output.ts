import { failed } from '../../core/verdict.ts';
import { asText, readAnswer, readChoice } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import { graphProblems, type Vertex } from '../../plan/graph.ts';
import type { OutputNode } from '../../plan/nodes.ts';
import { type Result, succeeded } from '../result.ts';
import { again, type Input, type Step } from '../step.ts';

const withOutput = (result: Result, output: unknown): Result => ({ ...result, value: { ...result.value, output } });

/** Parses and validates an answer. An agent is shown its errors and asked again. */
export default async function output({ form, body }: OutputNode, step: Step, input: Input): Promise<Result> {
  let result = await step.enter(body, input);
  for (let number = 1; succeeded(result); number++) {
    const text = asText(result.value.output);
    if ('options' in form) {
      const { options, fallback } = form;
      const agent = readChoice(text, options);
      if (!agent)
        step.note('warning', `the leader did not name one of ${options.join(', ')}, so the task goes to ${fallback}`);
      return withOutput(result, { agent: agent ?? fallback });
    }
    const parsed = await readAnswer(text, form.schema);
    const errors =
      form.tasks && 'value' in parsed ? graphProblems((parsed.value as { tasks: Vertex[] }).tasks, 'id') : [];
    const read = errors.length > 0 ? { errors } : parsed;
    if ('value' in read) return withOutput(result, read.value);
    if (number > form.repairs) {
      return { ...result, verdict: failed('output', `its answer does not fit \`output\`: ${read.errors.join('; ')}`) };
    }
    result = await step.enter(body, again(input, { type: 'repair', number }, result, prompt('repair', read)));
  }
  return result;
}
