import { expandEnv, fill } from './handlebars.ts';
import type { StepView, Vars } from './types.ts';

type Partials = Record<string, string>;

/** A step that has not run reads as this. */
export const SKIPPED: StepView = {
  output: '',
  ok: false,
  status: 'skipped',
  reason: '',
  cause: '',
  branch: '',
  base: '',
  items: [],
  skipped: true,
  exitCode: null,
  stderr: '',
  diff: '',
  files: [],
};

/** Gives an object that has every key, so that no step is copied before it is read. */
function byId(find: Vars['steps']): object {
  const get = (_: object, id: string | symbol) => (typeof id === 'string' ? (find(id) ?? SKIPPED) : undefined);
  return new Proxy({}, { get, getOwnPropertyDescriptor: () => ({ configurable: true }) });
}

const namesOf = (vars: Vars): object => ({
  ...vars,
  steps: byId((id) => vars.steps(id)),
  last: byId((id) => vars.last(id)),
  previous: vars.previous ?? SKIPPED,
});

export const render = (template: string, vars: Vars, partials?: Partials): string =>
  template.includes('{{') ? fill(template, namesOf(vars), partials) : template;

/** Renders as `render` does, and expands `${NAME}` in what the author wrote, never in a rendered value. */
export const renderEnv = (
  template: string,
  vars: Vars,
  partials: Partials | undefined,
  env: NodeJS.ProcessEnv,
): string => (template.includes('{{') ? fill(template, namesOf(vars), partials, env) : expandEnv(template, env));
