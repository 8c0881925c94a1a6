import { git, records, terminated, toRaw, toText } from './git.ts';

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
