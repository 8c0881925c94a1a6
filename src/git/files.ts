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
import { copyFileSync, existsSync, rmSync, statfsSync, statSync, utimesSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { statOf } from '../core/files.ts';
import { type FileEdit, writeDrafts } from './drafts.ts';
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
import { Intent } from './intent.ts';
import { planMoves } from './moves.ts';
import { obstaclesTo } from './obstacles.ts';
import { ignoresCase, respelled, spellingCheck, strictlyUntracked } from './spelling.ts';
import { reasonOf, Swap } from './swap.ts';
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
function stateOf(file: string): string {
  const stat = statSync(file, { throwIfNoEntry: false });
  return `${stat?.ino} ${stat?.ctimeMs} ${stat?.size}`;
}

const OWN = /(^|\/)\.pancode\/(runs|cache)\//;
const REFRESH = ['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh'];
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

function isFull(folder: string): boolean {
  const { blocks, bavail } = statfsSync(folder);
  return blocks > 0 && bavail === 0;
}

/** Snapshots read a landed file again until the index has its times. That is put off until it is worth a process. */
const WORTH_REFRESHING = 1_000_000;
const COST_OF_A_FILE = 50_000;

/** The files of the user's checkout. Its own index is only ever read, and a change is applied whole or not at all. */
export class UserFiles extends Files {
  private adopted?: string;
  private unrefreshed = 0;

  override async snapshot(tries?: number): Promise<string> {
    await Swap.recover(this.location.root, this.location.gitDir);
    const index = join(this.location.gitDir, 'index');
    const state = stateOf(index);
    if (state !== this.adopted) {
      copyIndex(index, this.seed);
      await this.prepareSeed();
      this.adopted = state;
    }
    if (this.unrefreshed >= WORTH_REFRESHING) {
      await tryGit(this.location, REFRESH);
      this.unrefreshed = 0;
    }
    return super.snapshot(tries);
  }

  /** If this throws, the files are as they were, unless the error says otherwise. */
  override async apply(change: Change): Promise<boolean> {
    let applied = false;
    const { root, gitDir } = this.location;
    const swap = Swap.begin(root, gitDir);
    try {
      applied = await this.swapIn(change, swap);
      return applied;
    } catch (error) {
      // Git says only that it could not write.
      const reason = error instanceof GitError && isFull(gitDir) ? 'no space left on device' : reasonOf(error);
      throw new UserError(`the change could not be written, so no file was changed: ${reason}`);
    } finally {
      if (!applied) this.distrustIndex();
      await swap.end();
    }
  }

  private async swapIn(change: Change, swap: Swap): Promise<boolean> {
    const { root } = this.location;
    // These are looked at before git compares them with the snapshot, so that no edit can fall between the two.
    const made = (await this.editsOf(change)).map(
      (edit): FileEdit => ({ ...edit, old: isFile(edit.before) ? statOf(onDisk(root, edit.path)) : undefined }),
    );
    if ((await this.obstacles(change)).length > 0 || (await this.wasDeleted(made))) return false;
    if (!(await this.readTree(change, []))) return false;

    swap.makeFolder();
    const { spent, stripped } = await writeDrafts(this.location, change.base, made, swap);
    const moves = planMoves(root, swap.drafts, made);
    if (!(await swap.commit(moves, new Intent(this.location.gitDir, change.base)))) return false;
    this.noteApplied(change, made);
    for (const move of moves) if ('draft' in move) this.unrefreshed += COST_OF_A_FILE + move.draft.size;
    for (const { path, original } of stripped) {
      this.warnings.push(`${toText(path)} has lost what its filter hides from git. The old file is ${original}`);
    }
    await Promise.allSettled(spent.map((original) => unlink(original)));
    return true;
  }

  /** Git lets a deleted file be written over. One that a sparse checkout leaves out is absent too, and may be. */
  private async wasDeleted(made: FileEdit[]): Promise<boolean> {
    const absent = new Set(made.filter(({ before, old }) => isFile(before) && !old).map(({ path }) => path));
    return absent.size > 0 && (await this.differences()).changed.some((path) => absent.has(path));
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
  const garbled = /^diff --git (.*\uFFFD.*)$/m.exec(patch);
  if (garbled) throw new UserError(`a patch cannot hold a file name that is not UTF-8: ${garbled[1]}`);
  const apply = (text: string, ...flags: string[]) =>
    tryGit({ root: cwd }, ['apply', '--whitespace=nowarn', ...flags], { input: toRaw(text) });
  if ((await apply(patch)).code === 0) return;
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const { code, stderr } = await apply(part);
    if (code !== 0 && (await apply(part, '--reverse', '--check')).code !== 0) throw new UserError(stderr.trim());
  }
}
