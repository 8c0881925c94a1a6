import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { type GitLocation, git, gitId, records, terminated } from './git.ts';
import type { Change } from './types.ts';

/** A file's mode and object, as in `100644 e69de2…`; undefined where there is no file. */
export type Version = string | undefined;

export const idOf = (version: Version): string | undefined => version?.slice(7);
export const isSubmodule = (version: Version): boolean => version?.startsWith('160000') === true;
/** A regular file or a link. */
export const isFile = (version: Version): boolean => version !== undefined && !isSubmodule(version);
export const isRegular = (version: Version): boolean => version?.startsWith('100') === true;
export const isExecutable = (version: Version): boolean => version?.startsWith('100755') === true;

export interface Edit {
  path: string;
  before: Version;
  after: Version;
}

/** Lists the files that each change touches, in order. Paths here are raw. */
export async function edits(location: GitLocation, changes: Change[]): Promise<Edit[]> {
  const input = changes.map(({ base, tree }) => `${base} ${tree}\n`).join('');
  const args = ['diff-tree', '--stdin', '-r', '-z', '--no-renames', '--ignore-submodules=none'];
  const output = await git(location, args, { input, fatal: /^error:/m });
  const version = (mode?: string, id?: string): Version => (mode === '000000' ? undefined : `${mode} ${id}`);
  return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(([, from, to, old, id, path = '']) => ({
    path,
    before: version(from, old),
    after: version(to, id),
  }));
}

/** Lists the entries of a tree that `git ls-tree -r` gives with these arguments. */
export async function entries(location: GitLocation, ...args: string[]): Promise<Map<string, string>> {
  const lines = records(await git(location, ['ls-tree', '-r', '-z', ...args]));
  return new Map(
    lines.map((line) => {
      const tab = line.indexOf('\t');
      return [line.slice(tab + 1), line.slice(0, tab).replace(/ \w+ /, ' ')];
    }),
  );
}

/** Gives `tree` with these files set or removed. A file replaces whatever is in its way. */
export async function edited(
  location: GitLocation,
  scratch: string,
  tree: string,
  files: [string, Version][],
): Promise<string> {
  if (files.length === 0) return tree;
  const index = join(scratch, `${randomUUID()}.index`);
  const at = { ...location, index };
  const input = terminated(files.map(([path, version]) => `${version ?? `0 ${tree}`}\t${path}`));
  try {
    await git(at, ['read-tree', tree]);
    await git(at, ['update-index', '-z', '--index-info'], { input });
    return await gitId(at, ['write-tree', '--missing-ok']);
  } finally {
    rmSync(index, { force: true });
  }
}
