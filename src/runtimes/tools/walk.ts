import { statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import ignore from 'ignore';
import picomatch from 'picomatch';
import { isInside } from '../../core/files.ts';
import type { Host } from '../types.ts';
import { readable } from './paths.ts';
import { readText } from './text.ts';

/** Whether a .gitignore file ignores a path (true), takes it back (false), or says nothing. */
type Rule = (path: string, isFolder: boolean) => boolean | undefined;

function rulesIn(folder: string, host: Host): Rule[] {
  let rules: ignore.Ignore;
  try {
    rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(readText(host, join(folder, '.gitignore')));
  } catch {
    return [];
  }
  const rule: Rule = (path, isFolder) => {
    const { ignored, unignored } = rules.test(relative(folder, path) + (isFolder ? '/' : ''));
    return ignored || (unignored ? false : undefined);
  };
  return [rule];
}

/** `rules` are nearest first. Links are listed, and not followed. */
async function* filesIn(folder: string, above: Rule[], host: Host): AsyncGenerator<string> {
  host.signal.throwIfAborted();
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const rules = entries.some(({ name }) => name === '.gitignore') ? [...rulesIn(folder, host), ...above] : above;
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name === '.git' || entry.name === 'node_modules') continue;
    const path = join(folder, entry.name);
    if (rules.map((rule) => rule(path, entry.isDirectory())).find((verdict) => verdict !== undefined)) continue;
    if (entry.isDirectory()) yield* filesIn(path, rules, host);
    else yield path;
  }
}

/** The files under a folder that match a glob and are not ignored, as the agent would name them. */
export async function* walk(host: Host, path: string, glob = '*'): AsyncGenerator<string> {
  const start = readable(host, path);
  const stats = statSync(start, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${path} does not exist`);
  if (!stats.isDirectory()) return yield path;

  const [root, cwd] = [readable(host, host.folders.root), readable(host, '.')];
  const above: Rule[] = [];
  for (let folder = start; folder !== root && isInside(root, folder); folder = dirname(folder)) {
    // An ignored folder is searched when it is asked for by name.
    above.push(...rulesIn(dirname(folder), host).filter((rule) => !rule(start, true)));
  }
  const matches = picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
  for await (const file of filesIn(start, above, host)) {
    const name = relative(cwd, file);
    if (matches(relative(start, file)) || matches(name)) yield name;
  }
}
