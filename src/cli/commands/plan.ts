import { checkoutRoot } from '../../core/files.ts';
import { bindInputs, bindTask, withFlags } from '../../plan/bind.ts';
import { planTeam } from '../../plan/index.ts';
import { planRefusal } from '../../policy/admit.ts';
import { checkAgents } from '../../runtimes/choose.ts';
import { planJson, planText } from '../../views/plan.ts';
import { planMermaid } from '../../views/plan-mermaid.ts';
import { plain } from '../../views/text.ts';
import { type Options, requestOf } from '../flags.ts';

const FORMATS = { text: planText, json: planJson, mermaid: planMermaid };

export default async function plan(
  team: string,
  given: string | undefined,
  options: Options & { format?: keyof typeof FORMATS },
): Promise<void> {
  const show = FORMATS[options.format ?? 'text'];

  const { cwd, task, inputs = {}, flags = {} } = await requestOf(team, given, options);
  const planned = planTeam(team, { cwd, runtime: flags.runtime, model: flags.model });
  checkAgents(planned);
  // A plan can be shown without its task or its inputs, but what is given must be right.
  const known = Object.entries(planned.inputs).map(([name, input]) => [
    name,
    name in inputs ? input : { ...input, type: 'string', enum: undefined, default: '' },
  ]);
  bindInputs({ ...planned, inputs: Object.fromEntries(known) }, inputs);
  if (task?.trim()) bindTask(planned, task, inputs);

  const mode = flags.mode ?? planned.mode ?? 'build';
  const result = { ...withFlags(planned, flags), mode };
  process.stdout.write(show(result));

  const warn = (message: string) => process.stderr.write(`warning: ${plain(message)}\n`);
  const standing = { mode, depth: 0, maxDepth: planned.limits.maxDepth, cwd, root: checkoutRoot(cwd) ?? cwd, warn };
  const refusal = mode !== 'plan' && planRefusal(result, given, standing);
  if (refusal) warn(`a run would be refused: ${refusal}`);
}
