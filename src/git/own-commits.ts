/** The commits that a step makes in its worktree's repository. A branch keeps them. */
import { GitError, type GitLocation, git, records, toText } from './git.ts';
import type { Commit } from './types.ts';

const FORMAT = '--format=%P%n%T%n%an <%ae> %ad%n%B';

async function read(store: GitLocation, own: GitLocation, start: string, head: string): Promise<Commit[]> {
  const options = ['--first-parent', '--reverse', '--date=raw', '--encoding=UTF-8', '--no-show-signature'];
  const listed = records(toText(await git(own, ['log', '-z', ...options, FORMAT, head, `^${start}`, '--'])));
  // Where it has rewritten what was there before, or left it for another branch, its commits are not all its own.
  if (!listed[0]?.startsWith(start)) return [];
  const pack = await git(own, ['pack-objects', '--revs', '--stdout', '--quiet'], { input: `${head}\n^${start}\n` });
  await git(store, ['unpack-objects', '-q'], { input: pack });

  let base = (await git(own, ['rev-parse', `${start}^{tree}`])).trim();
  return listed.map((text) => {
    const [, tree = '', author, ...lines] = text.split('\n');
    const commit = { base, tree, author, message: lines.join('\n') };
    base = tree;
    return commit;
  });
}

/** Gives the commits from `start` to `head`, and puts their files in the store. `objects` is the worktree's folder. */
export async function commitsBetween(store: GitLocation, objects: string, start: string, head: string) {
  try {
    return await read(store, { ...store, objects }, start, head);
  } catch (error) {
    // The step has broken its repository. Its files still land.
    if (error instanceof GitError) return [];
    throw error;
  }
}
