import { render } from '../../language/template.ts';
import type { RunNode } from '../../plan/types.ts';
import { runJob } from '../jobs/run.ts';
import type { ScriptJob } from '../jobs/types.ts';
import type { Context, Handler } from '../types.ts';

export const scriptJob = ({ script, stdin, cwd }: RunNode, { env, vars, plan }: Context): ScriptJob => ({
  kind: 'script',
  script,
  stdin: stdin === undefined ? undefined : render(stdin, vars, plan.partials),
  cwd,
  env,
});

export const script: Handler<RunNode> = (node, context) => runJob(scriptJob(node, context), context, 'script');
