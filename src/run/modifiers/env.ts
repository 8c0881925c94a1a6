import { renderEnv } from '../../language/template.ts';
import type { Template } from '../../plan/types.ts';
import { deferring } from '../jobs/deferred.ts';
import type { Context, Modifier, Run } from '../types.ts';

export function renderVariables(variables: Record<string, Template>, context: Context): Record<string, string> {
  const { run, vars, plan } = context;
  const entries = Object.entries(variables).map(([name, template]) => {
    const render = (env: Run['env']): string => renderEnv(template, vars, plan.partials, env);
    if (run.remote) return [name, deferring(name, template, context, render)];
    const value = render({ ...run.env, ...context.env });
    // A step's output is no secret for being passed in a variable called CACHE_KEY.
    if (!template.includes('{{')) run.secrets.notice(name, value);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

/** `env`, for the step's processes and those of the steps inside it. */
export const env: Modifier = (next) => (node, context) =>
  Object.keys(node.env).length === 0
    ? next(node, context)
    : next(node, { ...context, env: { ...context.env, ...renderVariables(node.env, context) } });
