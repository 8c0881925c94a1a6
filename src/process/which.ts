import { delimiter, resolve } from 'node:path';
import which from 'which';

const found = new Map<string, string | null>();

/**
 * Finds the program that would start in `cwd` under this name or path. The answer is remembered for one turn of the
 * event loop, in which a whole plan is looked up.
 */
export function findProgram(name: string, { PATH = '' }: NodeJS.ProcessEnv, cwd = process.cwd()): string | undefined {
  const key = `${name}\0${PATH}\0${cwd}`;
  if (found.size === 0) setImmediate(() => found.clear()).unref();
  if (!found.has(key)) {
    const path = PATH.split(delimiter)
      .map((folder) => resolve(cwd, folder))
      .join(delimiter);
    found.set(key, which.sync(name.includes('/') ? resolve(cwd, name) : name, { path, nothrow: true }));
  }
  return found.get(key) ?? undefined;
}
