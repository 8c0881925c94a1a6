import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import which from 'which';
import { UserError } from '../core/errors.ts';
import { GitUserCheckout } from './checkout.ts';
import { type GitLocation, git, tryGit } from './git.ts';
import { makePoolFolder, Pool } from './pool.ts';
import { checkSettings } from './provide.ts';
import { GitRepo } from './repo.ts';
import type { CheckoutOptions, RepoLocation, UserCheckout } from './types.ts';

export async function locate(cwd: string): Promise<RepoLocation & { common: string }> {
  const query = ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-dir', '--git-common-dir'];
  const [version, found] = await Promise.all([tryGit({ root: cwd }, ['version']), tryGit({ root: cwd }, query)]);
  const [number, major, minor] = /(\d+)\.(\d+)/.exec(version.stdout.toString()) ?? [];
  if (!number || Number(major) * 1000 + Number(minor) < 2038) {
    const problem = number ? `this machine has ${number}` : 'none was found on the PATH';
    throw new UserError(`pancode needs git 2.38 or newer to work in a repository, and ${problem}.`);
  }
  const [root, gitDir, common] = found.stdout.toString().split('\n');
  if (found.code !== 0 || !root || !gitDir || !common) {
    throw new UserError(`git cannot use the repository at ${cwd}: ${found.stderr.trim()}`);
  }
  return { root, gitDir, common, objects: join(common, 'objects') };
}

async function checkLfs(location: GitLocation): Promise<void> {
  if (which.sync('git-lfs', { nothrow: true })) return;
  const args = ['grep', '-lE', '^[^#]*filter=lfs', '--', ':(glob)**/.gitattributes'];
  if (!(await git(location, args, { env: { GIT_LITERAL_PATHSPECS: '0' }, allow: [1] }))) return;
  // Git also finds it among its own programs.
  if (await git(location, ['lfs', 'version'], { allow: [1] })) return;
  throw new UserError(
    'This repository uses Git LFS, and git-lfs is not installed. Install it, then run `git lfs install`.',
  );
}

/** Opens the checkout that holds `cwd`. Throws a UserError if steps could not be isolated in it. */
export async function openCheckout(start: string, options: CheckoutOptions): Promise<UserCheckout> {
  const cwd = realpathSync(start);
  const { common, ...location } = await locate(cwd);
  await checkLfs(location);
  checkSettings(cwd, location.root, options.settings);
  const folder = makePoolFolder();
  return new GitUserCheckout(
    new Pool(new GitRepo(location, common, folder), folder, relative(location.root, cwd), options),
  );
}
