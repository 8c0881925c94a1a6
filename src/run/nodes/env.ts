import type { EnvNode } from '../../plan/nodes.ts';
import { withEnv } from '../prompt.ts';
import type { Result } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** Sets variables for the step's processes, and for those of the steps inside it. */
export default function env(node: EnvNode, step: Step, input: Input): Promise<Result> {
  return withEnv(step, node.env).enter(node.body, input);
}
