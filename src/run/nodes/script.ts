import type { ScriptNode } from '../../plan/nodes.ts';
import { runJob } from '../job.ts';
import { scriptJob } from '../prompt.ts';
import type { Result } from '../result.ts';
import type { Input, Step } from '../step.ts';

export default async function script(node: ScriptNode, step: Step, input: Input): Promise<Result> {
  const { verdict, value, edits } = await runJob(
    step,
    { job: scriptJob(node, step), role: 'script', timeout: node.timeout },
    input,
  );
  return { verdict, value, edits };
}
