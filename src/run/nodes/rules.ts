import type { RulesNode } from '../../plan/nodes.ts';
import type { Result } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** A step's `protect` and `idleTimeout` hold for every job inside it. */
export default function rules({ protect, idleTimeout, body }: RulesNode, step: Step, input: Input): Promise<Result> {
  const { context } = step;
  const lists = protect ? [...context.protect, protect.map((glob) => step.render(glob))] : context.protect;
  return step.with({ protect: lists, idleTimeout: idleTimeout ?? context.idleTimeout }).enter(body, input);
}
