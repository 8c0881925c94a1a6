/**
 * Reads and writes a checkout's files through an index of pancode's own.
 *
 * - The user's index, HEAD and refs are never written.
 * - A snapshot holds the tracked files and the untracked ones that git does not ignore, less the `hidden` ones.
 * - `apply` never overwrites a file that changed after the last snapshot. It would overwrite an ignored one, so a
 *   caller asks for `obstacles` first.
 * - Paths are raw, and calls must not overlap: `Access` orders them.
 */
import { copyFileSync, existsSync, readdirSync, rmSync, type Stats, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { statOf } from '../core/files.ts';
import {
  GitError,
  type GitLocation,
  git,
  gitId,
  onDisk,
  parents,
  records,
  terminated,
  toRaw,
  toText,
  tryGit,
} from './git.ts';
import { edits } from './trees.ts';
import type { Change } from './types.ts';

/** The copy keeps the time, by which git knows to read a file that changed in the second when the index was written. */
export function copyIndex(from: string, to: string): void {
  const stat = statSync(from, { throwIfNoEntry: false });
  rmSync(to, { force: true });
  if (!stat) return;
  copyFileSync(from, to);
  utimesSync(to, stat.atime, Math.floor(stat.mtimeMs / 1000));
}

/** Gives a text that changes whenever the file does. */
function stateOf(file: string): string {
  const stat = statSync(file, { throwIfNoEntry: false });
  return `${stat?.ino} ${stat?.ctimeMs} ${stat?.size}`;
}

const OWN = /(^|\/)\.pancode\/(runs|cache)\//;
const REFRESH = ['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh'];
const REFUSED = /not uptodate|would be (overwritten|removed)|would lose untracked/;

/** The files of one checkout. */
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

  constructor(readonly location: GitLocation & { gitDir: string; index: string }) {
    this.seed = `${location.index}.seed`;
  }

  /** Says how the files differ from the index. Unlike `git add`, this starts no git in a nested repository. */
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

  /** Gives the files that no snapshot holds, such as ignored ones, which git would overwrite to apply this change. */
  async obstacles(change: Change): Promise<string[]> {
    const made = await edits(this.location, [change]);
    const going = new Map(made.filter(({ after }) => !after).map(({ path }) => [path, path.toLowerCase()]));
    const stat = (path: string): Stats | undefined => statOf(onDisk(this.location.root, path));
    // Where letter case does not count, a file may be going under another spelling.
    const goes = (path: string) =>
      going.has(path) ||
      [...going].some(([other, lower]) => lower === path.toLowerCase() && stat(other)?.ino === stat(path)?.ino);

    const within = (path: string): string[] => {
      const found = stat(path);
      if (!found?.isDirectory()) return found && !goes(path) ? [path] : [];
      return readdirSync(onDisk(this.location.root, path), 'latin1').flatMap((name) => within(`${path}/${name}`));
    };
    const blocking = made
      .filter(({ before, after }) => !before && !after?.startsWith('160000'))
      .flatMap(({ path }) => within(parents(path).find((folder) => !stat(folder)?.isDirectory()) ?? path));
    return [...new Set(blocking)].map(toText);
  }

  /** Turns the files from the last snapshot into `tree`. If one has changed since, it writes none and gives false. */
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

  /** Makes the tracked files those of `tree`, whatever they are now. It is only for a worktree. */
  async reset(tree: string): Promise<void> {
    const config = ['lfs.skipDownloadErrors=true'];
    await git(this.location, ['read-tree', '--reset', '-u', tree], { config, fatal: /unable to unlink/ });
    copyIndex(this.location.index, this.seed);
    this.seeded = stateOf(this.seed);
    this.tree = tree;
  }
}

/** The files of the user's checkout, whose own index is only ever read. */
export class UserFiles extends Files {
  private adopted?: string;

  override async snapshot(tries?: number): Promise<string> {
    const index = join(this.location.gitDir, 'index');
    const state = stateOf(index);
    if (state !== this.adopted) {
      copyIndex(index, this.seed);
      await this.prepareSeed();
      this.adopted = state;
    }
    return super.snapshot(tries);
  }

  /** Spares each snapshot from reading files whose times alone have changed, and shows it edits that git overlooks. */
  private async prepareSeed(): Promise<void> {
    const at = { ...this.location, index: this.seed };
    const [listed] = await Promise.all([git(at, ['ls-files', '-v', '-z']), git(at, REFRESH)]);
    const overlooked = records(listed)
      .filter((line) => line[0] === 'h' || (/^s/i.test(line) && existsSync(onDisk(at.root, line.slice(2)))))
      .map((line) => line.slice(2));
    if (overlooked.length === 0) return;
    for (const flag of ['--no-assume-unchanged', '--no-skip-worktree']) {
      await git(at, ['update-index', flag, '-z', '--stdin'], { input: terminated(overlooked) });
    }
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
