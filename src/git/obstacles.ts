import { readdirSync, type Stats } from 'node:fs';
import { statOf } from '../core/files.ts';
import { type GitLocation, onDisk, parents, toText } from './git.ts';
import { edits } from './trees.ts';
import type { Change } from './types.ts';

/** Files that no snapshot holds, such as ignored ones, and that git would overwrite to apply this change. */
export async function obstacles(location: GitLocation, change: Change): Promise<string[]> {
  const made = await edits(location, [change]);
  const going = new Map(made.filter(({ after }) => !after).map(({ path }) => [path, path.toLowerCase()]));
  const stat = (path: string): Stats | undefined => statOf(onDisk(location.root, path));
  // Where letter case does not count, a file may be going under another spelling.
  const goes = (path: string) =>
    going.has(path) ||
    [...going].some(([other, lower]) => lower === path.toLowerCase() && stat(other)?.ino === stat(path)?.ino);

  const within = (path: string): string[] => {
    const found = stat(path);
    if (!found?.isDirectory()) return found && !goes(path) ? [path] : [];
    return readdirSync(onDisk(location.root, path), 'latin1').flatMap((name) => within(`${path}/${name}`));
  };
  const blocking = made
    .filter(({ before, after }) => !before && !after?.startsWith('160000'))
    .flatMap(({ path }) => within(parents(path).find((folder) => !stat(folder)?.isDirectory()) ?? path));
  return [...new Set(blocking)].map(toText);
}
