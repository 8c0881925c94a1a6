import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

function nearest(dir: string, names: string[]): string | undefined {
  if (names.some((name) => existsSync(join(dir, name)))) return dir;
  return dirname(dir) === dir ? undefined : nearest(dirname(dir), names);
}

/** The top of the git checkout that holds `cwd`, found without starting git. */
export const checkoutRoot = (cwd: string): string | undefined => nearest(cwd, ['.git']);

/** The folder whose `.pancode` applies: the nearest one within the checkout, else the checkout's top, else `cwd`. */
export const projectRoot = (cwd: string): string => (checkoutRoot(cwd) && nearest(cwd, ['.pancode', '.git'])) || cwd;
