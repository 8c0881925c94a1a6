import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { statOf } from '../core/files.ts';
import { replaceWithLink } from '../core/links.ts';
import { addMissing, backupOf, makeRunFolder, restoreRun } from './backup.ts';
import { isLocked, lock } from './lock.ts';
import { journalFile } from './read.ts';

/** Outside git, or where `.git` may only be read, the backup is a temporary folder that only this process knows. */
function makeBackup(dir: string): string {
  const backup = backupOf(dir);
  try {
    if (backup) {
      mkdirSync(dirname(backup), { recursive: true });
      mkdirSync(backup, { recursive: true, mode: 0o700 });
      return backup;
    }
  } catch {
    // The temporary folder will do.
  }
  return mkdtempSync(join(tmpdir(), 'pancode-record-'));
}

const inodeOf = (file: string): string => {
  const stat = statSync(file, { bigint: true, throwIfNoEntry: false });
  return `${stat?.dev} ${stat?.ino}`;
};

/**
 * A run folder that this process holds: it has the lock, and keeps a backup. What is removed is put back by the next
 * reader, or on closing. To do it sooner would make `git stash pop` fail, which finds the files in its way.
 */
export class RunFolder {
  readonly #backup: string;
  readonly #releaseBackup: () => void;
  #release: () => void;
  /** The inode of the journal that is being written, and the times of the folders when they were last whole. */
  #journal?: string;
  #times?: string;

  /** Throws if the run is live. */
  constructor(readonly dir: string) {
    this.#release = lock(dir);
    try {
      this.#backup = makeBackup(dir);
      this.#releaseBackup = lock(this.#backup, dir);
    } catch (error) {
      this.#release();
      throw error;
    }
  }

  /** Whether no reader can find the backup, so that this process must watch the folder. */
  get needsWatch(): boolean {
    return this.#backup !== backupOf(this.dir);
  }

  /** Takes up what an earlier holder left in the backup. */
  recover(): void {
    makeRunFolder(this.dir);
    restoreRun(this.dir, this.#backup);
  }

  /** Backs the folder up, once its journal is there. */
  backUp(): void {
    addMissing(this.dir, this.#backup);
    replaceWithLink(journalFile(this.dir), journalFile(this.#backup));
    this.#journal = inodeOf(journalFile(this.dir));
  }

  /** The files on disk that hold this part of the record. It is one file if its two names are linked. */
  copiesOf(name: string): string[] {
    const [saved, own] = [join(this.#backup, name), join(this.dir, name)];
    // The backup is written last, or a reader would take the run folder's journal for out of date.
    return !statOf(own) || inodeOf(own) === inodeOf(saved) ? [saved] : [own, saved];
  }

  /** Where to write a file of the record, before `add` is called with the same name. */
  draft(name: string): string {
    const file = join(this.#backup, name);
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    return file;
  }

  add(name: string): void {
    if (!statOf(this.dir)) return;
    const file = join(this.dir, name);
    try {
      if (!statOf(dirname(file))) mkdirSync(dirname(file), { mode: 0o700 });
      replaceWithLink(join(this.#backup, name), file);
    } catch (error) {
      // The folder is being removed or restored, and `mend` will bring the file.
      if (!['ENOENT', 'EEXIST'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    }
  }

  /** Puts back what has been removed. Gives true if the journal must be opened again. */
  mend(always = false): boolean {
    const { dir } = this;
    const times = [dir, join(dir, 'blobs'), join(dir, 'claims')].map((folder) => statOf(folder)?.ctimeMs).join();
    if (times === this.#times && !always) return false;
    makeRunFolder(dir);
    if (!isLocked(dir)) this.#release = lock(dir);
    addMissing(this.#backup, dir);
    const replaced = inodeOf(journalFile(dir)) !== this.#journal;
    if (replaced) {
      replaceWithLink(journalFile(this.#backup), journalFile(dir));
      this.#journal = inodeOf(journalFile(dir));
    }
    this.#times = times;
    return replaced;
  }

  /** Lets the run go. The backup stays unless the folder is known to be whole. */
  close(): void {
    try {
      if (this.#journal) this.mend(true);
      if (this.#journal || !statOf(journalFile(this.#backup))) rmSync(this.#backup, { recursive: true, force: true });
    } finally {
      this.#releaseBackup();
      this.#release();
    }
  }
}
