import { isEnvFile } from '../core/files.ts';
import { topmost } from './disk.ts';
import { type GitLocation, git, parents, records, terminated, toRaw, toText } from './git.ts';
import { isDependency } from './ignored-kinds.ts';

const CHECK_IGNORE = { env: { GIT_LITERAL_PATHSPECS: '0' }, allow: [1] };

/** Gives those of these raw paths that an ignore rule matches, tracked or not. */
export async function matchingRules(location: GitLocation, paths: string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const input = terminated(paths.map((path) => `./${path}`));
  const matched = await git(location, ['check-ignore', '--no-index', '-z', '--stdin'], { ...CHECK_IGNORE, input });
  return new Set(records(matched).map((path) => path.slice(2)));
}

/** Gives those of `files` that git ignores. */
export async function ignoredAmong(files: string[], cwd: string): Promise<Set<string>> {
  // With the index, `check-ignore` refuses a path in a submodule; without it, it takes a tracked file for ignored.
  const matched = await matchingRules({ root: cwd }, files.map(toRaw));
  if (matched.size === 0) return matched;
  const listed = await git({ root: cwd }, ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']);
  for (const tracked of records(listed)) matched.delete(tracked);
  return new Set([...matched].map(toText));
}

export async function isIgnoredFolder(location: GitLocation, folder: string): Promise<boolean> {
  return Boolean(await git(location, ['check-ignore', `./${folder}`], CHECK_IGNORE));
}

/** Lists the untracked files, and the folders that hold no tracked one. Paths are raw. */
export async function listUntracked(location: GitLocation, ...flags: string[]): Promise<string[]> {
  const listed = await git(location, ['ls-files', '-z', '--others', '--directory', ...flags]);
  return records(listed).map((path) => path.replace(/\/$/, ''));
}

/** Lists the ignored files and folders, none of which lies in another. Paths are raw. */
export async function listIgnored(location: GitLocation): Promise<string[]> {
  const listed = await listUntracked(location, '--ignored', '--exclude-standard');
  // A folder that no rule matches is listed with its contents, if all of those are ignored.
  const opened = new Set(listed.flatMap(parents));
  return topmost(listed.filter((path) => !opened.has(path) || isDependency(toRaw(location.root), path)));
}

/** Lists the untracked `.env` files that no rule ignores. Paths are raw. */
export async function listEnvFiles(location: GitLocation): Promise<string[]> {
  return records(await git(location, ['ls-files', '-z', '--others', '--exclude-standard'])).filter(isEnvFile);
}
