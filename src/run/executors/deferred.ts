/** Variables that a worker fills in from its own environment, so that their values never leave a machine. */
import { isSecret, type Secrets } from '../../policy/secrets.ts';

/** Every machine has its own. */
const LOCAL = /^(PATH|HOME|TMPDIR)$/;
/** No real value holds a NUL. */
const standIn = (name: string): string => `\0${name}\0`;

/**
 * The value of the variable `name` for a worker. `outer` is what the steps around have set, and `render` expands
 * `template` in the environment that it is given.
 */
export function deferring(
  name: string,
  template: string,
  env: NodeJS.ProcessEnv,
  outer: Record<string, string>,
  secrets: Secrets,
  render: (env: NodeJS.ProcessEnv) => string,
): string {
  // A step's output may not pose as a stand-in. One NUL fails the job, as it would here.
  if (render({}).includes('\0')) return '\0';
  const named = [...template.matchAll(/\$\{(\w+)\}/g)].map(([, other = '']) => other);
  const seen = [...Object.keys(env), ...named].map((other) => {
    const value = env[other];
    const own = value === undefined || isSecret(name) || isSecret(other) || LOCAL.test(other);
    return [other, own || secrets.mask(value) !== value ? standIn(other) : value];
  });
  const value = render({ ...Object.fromEntries(seen), ...outer });
  const written = named.length === 0 && !template.includes('{{');
  if (written) secrets.notice(name, value);
  return written && secrets.mask(value) !== value ? standIn(name) : value;
}

export function fillDeferred(
  variables: Record<string, string>,
  env: NodeJS.ProcessEnv,
  secrets: Secrets,
  unset: (name: string) => void,
) {
  const entries = Object.entries(variables).map(([name, deferred]): [string, string] => {
    const value = deferred.replace(/\0(\w+)\0/g, (_, other: string) => {
      if (!Object.hasOwn(env, other)) unset(other);
      return (Object.hasOwn(env, other) && env[other]) || '';
    });
    if (value !== deferred) secrets.notice(name, value);
    return [name, value];
  });
  return Object.fromEntries(entries);
}
