/**
 * A writer's HEAD begins at a commit of what the user had not committed. So `git checkout main`, which in their checkout
 * would leave that work alone, takes it out of the worktree. That is no edit of the writer's.
 */
import { join } from 'node:path';
import { type GitLocation, git } from './git.ts';
import { readRefs } from './refs.ts';
import type { GitRepo } from './repo.ts';
import type { Change } from './types.ts';

export interface Uncommitted {
  commit: string;
  /** The user's HEAD, and its tree. */
  parent: string;
  parentTree: string;
}

/** Whether the HEAD in `gitDir` has moved to where neither that commit is, nor an amended or rebased copy of it. */
async function hasLeft(objects: GitLocation, gitDir: string, { commit, parent }: Uncommitted): Promise<boolean> {
  const head = readRefs(gitDir).get('HEAD');
  if (!head || head === commit) return false;
  const args = ['rev-list', '-1', '--author=<pancode@localhost>', head, `^${parent}`];
  return !(await git(objects, args, { allow: [128] }));
}

/** Gives the writer's own change. Where that overlaps the work that it left, it is one that conflicts with that work. */
export async function sparingUncommitted(
  repo: GitRepo,
  gitDir: string,
  uncommitted: Uncommitted | undefined,
  change: Change,
): Promise<Change> {
  const objects = { ...repo.location, objects: join(gitDir, 'objects') };
  if (!uncommitted || !(await hasLeft(objects, gitDir, uncommitted))) return change;
  const own = { base: uncommitted.parentTree, tree: change.tree };
  // A commit that was made in the worktree around this one is not in the run's store.
  const input = `${own.base}\n^${change.base}\n`;
  const pack = await git(objects, ['pack-objects', '--quiet', '--revs', '--stdout'], { input });
  await git(repo.location, ['unpack-objects', '-q'], { input: pack });
  const { tree, conflicts } = await repo.merge(own, change.base);
  return conflicts.length > 0 ? own : { base: change.base, tree };
}
