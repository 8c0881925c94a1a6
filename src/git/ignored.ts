import { topmost } from './disk.ts';
import { type GitLocation, git, parents, records, terminated, toRaw, toText } from './git.ts';
import { isDependency } from './ignored-kinds.ts';

/** Gives those of `files` that git ignores. */
export async function ignoredAmong(files: string[], cwd: string): Promise<Set<string>> {
  const list = async (args: string[], input?: string): Promise<Set<string>> => {
    const output = await git({ root: cwd }, args, { input, env: { GIT_LITERAL_PATHSPECS: '0' }, allow: [1] });
    return new Set(records(toText(output)));
  };
  // With the index, `check-ignore` refuses a path in a submodule; without it, it takes a tracked file for ignored.
  const paths = terminated(files.map((file) => toRaw(`./${file}`)));
  const matched = await list(['check-ignore', '--no-index', '-z', '--stdin'], paths);
  if (matched.size === 0) return matched;
  const tracked = await list(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']);
  return new Set(files.filter((file) => matched.has(`./${file}`) && !tracked.has(file)));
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
