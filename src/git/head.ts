/** Where a run stands in the user's checkout. */
import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { git, toText } from './git.ts';
import { isIgnoredFolder } from './ignored.ts';
import type { Checkout, RepoLocation } from './types.ts';

/** The branch that a checkout is on, or undefined if its HEAD is detached. */
export async function branchOf(location: RepoLocation): Promise<string | undefined> {
  const [, name] = /^ref: refs\/heads\/(.+)/.exec(readFileSync(join(location.gitDir, 'HEAD'), 'utf8')) ?? [];
  // With reftable, the file only says that git must be asked.
  if (name !== '.invalid') return name;
  return toText(await git(location, ['branch', '--show-current'])).trim() || undefined;
}

/** Whether git ignores the folder that the run started in. */
export const isIgnored = ({ repo, root, cwd }: Checkout): Promise<boolean> =>
  isIgnoredFolder(repo.location, relative(root, cwd));
