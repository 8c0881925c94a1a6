/**
 * Reads and writes a checkout's files through an index of pancode's own.
 *
 * - The user's index, HEAD and refs are never written.
 * - A snapshot holds the tracked files and the untracked ones that git does not ignore, less the `hidden` ones.
 *   It holds the `covered` ones in any case.
 * - `apply` never overwrites a file that changed after the last snapshot. It would overwrite an ignored one, so a
 *   caller asks for `obstacles` first.
 * - Paths are raw, and calls must not overlap: `Access` orders them.
 */
import { copyFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { statOf } from '../core/files.ts';
import { GitError, type GitLocation, git, gitId, onDisk, parents, records, terminated, toText } from './git.ts';
import { obstaclesTo } from './obstacles.ts';
import { ignoresCase, respelled, spellingCheck, strictlyUntracked } from './spelling.ts';
import { type Edit, edits, isFile } from './trees.ts';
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
export function stateOf(file: string): string {
  const stat = statSync(file, { throwIfNoEntry: false });
  return `${stat?.ino} ${stat?.ctimeMs} ${stat?.size}`;
}

const OWN = /(^|\/)\.pancode\/(runs|cache)\//;
export const REFRESH = ['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh'];
const REFUSED = /not uptodate|would be (overwritten|removed)|would lose untracked/;

interface Differences {
  changed: string[];
  added: string[];
  /** Those of `changed` that were renamed to another letter case. The disk may still answer to them. */
  misspelled: string[];
  deleted: boolean;
}

/** The files of one checkout. */
export class Files {
  /** Untracked files and folders that are no part of any snapshot. */
  hidden = new Set<string>();
  /** Files that every snapshot holds if they exist, even where git ignores them. */
  readonly covered = new Set<string>();
  /** The untracked repositories that the last look found. No snapshot can hold them. */
  repositories: string[] = [];
  /** The untracked `.env` files that the last look left out. */
  envFiles: string[] = [];
  /** The files in `hidden` folders that git does not ignore, at the last look. */
  unignored: string[] = [];
  /** What the user has yet to be told of the changes that were applied. */
  readonly warnings: string[] = [];
  /** It is given the changed files that a snapshot is about to read. */
  beforeReading?: (paths: string[]) => void;
  /** The tree of the index, when it is known. */
  private tree?: string;
  /** The state of the seed when it was copied; undefined if it must be copied again. */
  private seeded?: string;
  /** The paths in the index, once `covered` has called for them. */
  private indexed?: Set<string>;
  private caseless?: boolean;
  private listed?: Change & { made: Edit[] };

  /** An index that says which files are tracked, and so count even where an ignore rule matches them. */
  protected readonly seed: string;

  constructor(readonly location: GitLocation & { gitDir: string; index: string }) {
    this.seed = `${location.index}.seed`;
  }

  /** Says how the files differ from the index. Unlike `git add`, this starts no git in a nested repository. */
  async differences(): Promise<Differences> {
    const args = ['ls-files', '-z', '-t', '--unmerged', '--modified', '--deleted', '--others', '--exclude-standard'];
    const [listed, strict] = await Promise.all([git(this.location, args), this.strictlyUntracked()]);
    const lines = records(listed);
    const shown = (path: string) => !OWN.test(path) && ![path, ...parents(path)].some((at) => this.hidden.has(at));
    const untracked = lines.flatMap((line) => (line[0] === '?' ? [line.slice(2)] : []));
    const others = untracked.filter(shown);
    this.unignored = untracked.filter((path) => !shown(path) && !OWN.test(path) && !this.hidden.has(path));
    this.repositories = others.filter((path) => path.endsWith('/'));
    const added = new Set(others.filter((path) => !path.endsWith('/')));
    const unseen = strict.filter((path) => !added.has(path) && !path.endsWith('/') && shown(path));
    const { now, gone } = await respelled(this.location, unseen);
    for (const path of now) added.add(path);
    const tracked = lines.flatMap((line) => (line[0] === '?' ? [] : [line.slice(line.indexOf('\t') + 1)]));
    // What was in a folder goes when a file or a link takes the folder's place.
    const changed = [...new Set([...tracked, ...gone])].filter(
      (path) => !parents(path).some((folder) => added.has(folder)),
    );
    return { changed, added: [...added], misspelled: gone, deleted: lines.some((line) => line[0] === 'R') };
  }

  private async strictlyUntracked(): Promise<string[]> {
    this.caseless ??= await ignoresCase(this.location);
    return this.caseless ? strictlyUntracked(this.location) : [];
  }

  /** Whether there is a file at this path that the index could hold: not beyond a link, nor in another repository. */
  private canHold(path: string): boolean {
    const stat = (at: string) => statOf(onDisk(this.location.root, at));
    const found = stat(path);
    if (!found?.isFile() && !found?.isSymbolicLink()) return false;
    return parents(path).every((folder) => stat(folder)?.isDirectory() && !stat(`${folder}/.git`));
  }

  /** Gives the covered files that the index lacks. */
  private async unheld(): Promise<string[]> {
    if (this.covered.size === 0) return [];
    this.indexed ??= new Set(records(await git(this.location, ['ls-files', '-z'])));
    const found = [...this.covered].filter((path) => !this.indexed?.has(path) && !OWN.test(path) && this.canHold(path));
    return this.caseless ? found.filter(spellingCheck(this.location.root)) : found;
  }

  /** Makes the next snapshot start afresh. */
  protected distrustIndex(): void {
    this.seeded = undefined;
  }

  async snapshot(tries = 3): Promise<string> {
    const state = stateOf(this.seed);
    const fresh = state !== this.seeded;
    if (fresh) {
      copyIndex(this.seed, this.location.index);
      this.tree = undefined;
      this.indexed = undefined;
    }
    this.distrustIndex();
    try {
      const { changed, added, misspelled, deleted } = await this.differences();
      const paths = [...new Set([...changed, ...added, ...(await this.unheld())])];
      // The index holds the untracked files of earlier snapshots, which new rules may ignore.
      if (!fresh && paths.some((path) => /(^|\/)\.gitignore$/.test(path))) return await this.snapshot(tries);
      if (paths.length > 0) {
        this.beforeReading?.(paths);
        const args = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];
        await git(this.location, args, { input: terminated(paths), fatal: /^Ignoring path/m });
        this.tree = undefined;
        for (const path of paths) if (this.indexed) this.noteIndexed(path, this.canHold(path));
      }
      if (misspelled.length > 0) {
        await git(this.location, ['update-index', '--force-remove', '-z', '--stdin'], {
          input: terminated(misspelled),
        });
        this.indexed = undefined;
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

  private noteIndexed(path: string, held: boolean): void {
    if (held) this.indexed?.add(path);
    else this.indexed?.delete(path);
  }

  /** Lists what a change touches. One landing asks several times. */
  protected async editsOf({ base, tree }: Change): Promise<Edit[]> {
    if (this.listed?.base !== base || this.listed.tree !== tree) {
      this.listed = { base, tree, made: await edits(this.location, [{ base, tree }]) };
    }
    return this.listed.made;
  }

  /** Gives the files that no snapshot holds, such as ignored ones, which git would overwrite to apply this change. */
  async obstacles(change: Change): Promise<string[]> {
    return obstaclesTo(this.location.root, await this.editsOf(change)).map(toText);
  }

  /** Turns the files from the last snapshot into `tree`. If one has changed since, it writes none and gives false. */
  async apply(change: Change): Promise<boolean> {
    const made = await this.editsOf(change);
    this.tree = undefined;
    const applied = await this.readTree(change, ['-u']);
    if (applied) this.noteApplied(change, made);
    return applied;
  }

  /** What has landed stays in sight, whatever git ignores later. */
  protected noteApplied({ tree }: Change, made: Edit[]): void {
    this.tree = tree;
    for (const { path, after } of made) {
      this.noteIndexed(path, after !== undefined);
      if (isFile(after)) this.covered.add(path);
      else this.covered.delete(path);
    }
  }

  /** Takes the index from `base` to `tree`. Gives false if a file that differs between them has changed. */
  protected async readTree({ base, tree }: Change, flags: string[], refreshed = false): Promise<boolean> {
    try {
      const args = ['read-tree', '-m', ...flags, '--no-sparse-checkout', base, tree];
      await git(this.location, args, { fatal: /unable to unlink/ });
      return true;
    } catch (error) {
      if (!(error instanceof GitError && REFUSED.test(error.message))) throw error;
      if (refreshed) return false;
      // Git also refuses a file whose time alone has changed.
      await git(this.location, REFRESH);
      return this.readTree({ base, tree }, flags, true);
    }
  }

  /** Makes the tracked files those of `tree`, whatever they are now. It is only for a worktree. */
  async reset(tree: string): Promise<void> {
    const config = ['lfs.skipDownloadErrors=true'];
    await git(this.location, ['read-tree', '--reset', '-u', tree], { config, fatal: /unable to unlink/ });
    copyIndex(this.location.index, this.seed);
    this.seeded = stateOf(this.seed);
    this.tree = tree;
    this.indexed = undefined;
  }
}
