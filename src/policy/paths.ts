import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { isInside } from '../core/files.ts';

const SYSTEM_PROGRAMS = /^\/(usr|bin|sbin|lib\w*|opt\/homebrew|nix\/store)\//;

/** The words of a task that look like paths. One with a `{{…}}` in it is not known yet, and a URL is none. */
const pathsIn = (task: string): string[] =>
  task
    .replace(/\{\{.*?\}\}/g, '{}')
    .split(/[\s"'`()<>[\],;=|]+/)
    .map((word) => word.replace(/^@|^file:\/\/|(:\d+){0,2}[.:!?]{0,3}$/g, ''))
    .filter((word) => word.includes('/') && word.length < 1024 && !/[{}*$\0]|:\/\//.test(word));

/** Why a task may not name the paths that it does. One that is only missing adds to `warnings`. */
export function checkPaths(task: string, cwd: string, root: string, warnings: string[]): string | undefined {
  for (const word of new Set(pathsIn(task))) {
    const path = resolve(cwd, word.replace(/^~(?=\/)/, homedir()));
    if (!existsSync(path)) {
      const file = !isAbsolute(word) && !word.startsWith('~') && /\/[^/]+\.[a-z]\w{0,7}$/.test(word);
      if (file) warnings.push(`the task names ${word}, which does not exist`);
      continue;
    }
    // `/dev/stdin` and the like lead to the runner's own streams, which may have no path.
    if (/^\/(dev\/(std|fd\/)|proc\/self\/fd\/)/.test(path) || !statSync(path).isFile()) continue;
    const real = realpathSync(path);
    if (!isInside(realpathSync(root), real) && !SYSTEM_PROGRAMS.test(real)) {
      const way = 'copy it in, pass its text with `--input-file`, or run with `--mode admin`';
      return `the task names ${word}, a file outside the workspace; ${way}`;
    }
  }
  return undefined;
}
