import { copyFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { GitError, type GitLocation, git, gitId, parents, records, terminated, toRaw, tryGit } from './git.ts';
import type { Change } from './types.ts';

/** Keeps the time, by which git knows to look inside a file that changed in the second when the index was written. */
export function copyIndex(from: string, to: string): void {
  const stat = statSync(from, { throwIfNoEntry: false });
  rmSync(to, { force: true });
  if (!stat) return;
  copyFileSync(from, to);
  utimesSync(to, stat.atime, Math.floor(stat.mtimeMs / 1000));
}

/** Changes whenever the file does. */
export function stateOf(file: string): string {
  const stat = statSync(file, { throwIfNoEntry: false });
  return `${stat?.ino} ${stat?.ctimeMs} ${stat?.size}`;
}

const OWN = /(^|\/)\.pancode\/(runs|cache)\//;
export const REFRESH = ['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh'];
const REFUSED = /not uptodate|would be (overwritten|removed)|would lose untracked/;

/** The files of one checkout, seen through an index of pancode's own. Paths are raw. One call at a time. */
export class Files {
  /** Untracked files and folders that are no part of any snapshot. */
  hidden = new Set<string>();
  /** The untracked repositories that the last look found. No snapshot can hold them. */
  repositories: string[] = [];
  /** The tree of the index, when it is known. */
  private tree?: string;
  /** The state of the seed when it was copied; undefined if it must be copied again. */
  private seeded?: string;

  /** An index that says which files are tracked, and so count even where an ignore rule matches them. */
  protected readonly seed: string;

  constructor(readonly location: Required<GitLocation>) {
    this.seed = `${location.index}.seed`;
  }

  /** How the files differ from the index. Unlike `git add`, this starts no git in a nested repository. */
  async differences(): Promise<{ changed: string[]; added: string[]; deleted: boolean }> {
    const args = ['ls-files', '-z', '-t', '--unmerged', '--modified', '--deleted', '--others', '--exclude-standard'];
    const lines = records(await git(this.location, args));
    const shown = (path: string) => !OWN.test(path) && ![path, ...parents(path)].some((at) => this.hidden.has(at));
    const others = lines.flatMap((line) => (line[0] === '?' ? [line.slice(2)] : [])).filter(shown);
    this.repositories = others.filter((path) => path.endsWith('/'));
    const added = new Set(others.filter((path) => !path.endsWith('/')));
    const tracked = lines.flatMap((line) => (line[0] === '?' ? [] : [line.slice(line.indexOf('\t') + 1)]));
    // What was in a folder goes when a file or a link takes the folder's place.
    const changed = [...new Set(tracked)].filter((path) => !parents(path).some((folder) => added.has(folder)));
    return { changed, added: [...added], deleted: lines.some((line) => line[0] === 'R') };
  }

  async snapshot(tries = 3): Promise<string> {
    const state = stateOf(this.seed);
    const fresh = state !== this.seeded;
    if (fresh) {
      copyIndex(this.seed, this.location.index);
      this.tree = undefined;
    }
    this.seeded = undefined;
    try {
      const { changed, added, deleted } = await this.differences();
      const paths = [...changed, ...added];
      // The index holds the untracked files of earlier snapshots, which new rules may ignore.
      if (!fresh && paths.some((path) => /(^|\/)\.gitignore$/.test(path))) return await this.snapshot(tries);
      if (paths.length > 0) {
        const args = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];
        await git(this.location, args, { input: terminated(paths), fatal: /^Ignoring path/m });
        this.tree = undefined;
      }
      this.tree ??= await gitId(this.location, ['write-tree']);
      // A tracked file that is ignored too would not be seen to come back.
      if (!deleted) this.seeded = state;
      return this.tree;
    } catch (error) {
      // A file may go or change while git reads it.
      if (tries > 1 && error instanceof GitError) return this.snapshot(tries - 1);
      throw error;
    }
  }

  /** Turns the files from the last snapshot into `tree`. False, with nothing written, if one has changed since. */
  async apply({ base, tree }: Change, refreshed = false): Promise<boolean> {
    this.tree = undefined;
    try {
      const args = ['read-tree', '-m', '-u', '--no-sparse-checkout', base, tree];
      await git(this.location, args, { fatal: /unable to unlink/ });
      this.tree = tree;
      return true;
    } catch (error) {
      if (!(error instanceof GitError && REFUSED.test(error.message))) throw error;
      if (refreshed) return false;
      // Git also refuses a file whose time alone has changed.
      await git(this.location, REFRESH);
      return this.apply({ base, tree }, true);
    }
  }

  /** Makes the tracked files those of `tree`, whatever they are now. Only for a worktree. */
  async reset(tree: string): Promise<void> {
    const config = ['lfs.skipDownloadErrors=true'];
    await git(this.location, ['read-tree', '--reset', '-u', tree], { config, fatal: /unable to unlink/ });
    copyIndex(this.location.index, this.seed);
    this.seeded = stateOf(this.seed);
    this.tree = tree;
  }
}

/**
 * Applies a patch to the files in `cwd`, which need not be in a repository. A file's part of the patch may be there
 * already, since agents that write in place at once see each other's edits.
 */
export async function applyPatch(patch: string, cwd: string): Promise<void> {
  const apply = (text: string, ...flags: string[]) =>
    tryGit({ root: cwd }, ['apply', '--whitespace=nowarn', ...flags], { input: toRaw(text) });
  if ((await apply(patch)).code === 0) return;
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const { code, stderr } = await apply(part);
    if (code !== 0 && (await apply(part, '--reverse', '--check')).code !== 0) throw new UserError(stderr.trim());
  }
}
