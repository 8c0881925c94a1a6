/**
 * A second home for a run's record, since `git clean -fdx` removes the run folder.
 *
 * - It is in the checkout's git folder. Its files are hard links to those of the run folder, or copies where they must be.
 * - It is there from when a process takes the run until that lets it go. So it outlasts a kill, and whoever reads the run
 *   next puts back what the run folder lacks.
 */
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { checkoutRoot, isInside, statOf } from '../core/files.ts';
import { linkOrCopy, namesIn, replaceWithLink } from '../core/links.ts';
import { journalFile } from './read.ts';

/** The folder with the backups of the checkout that holds `path`. Git is not started to find it. */
function backupsFor(path: string): { top: string; folder: string } | undefined {
  const top = checkoutRoot(path);
  if (!top) return undefined;
  const git = join(top, '.git');
  const gitDir = statSync(git).isFile() ? /^gitdir: (.+)/.exec(readFileSync(git, 'utf8'))?.[1] : git;
  if (!gitDir || !existsSync(resolve(top, gitDir))) return undefined;
  return { top, folder: resolve(top, gitDir, 'pancode', 'runs') };
}

/** Where the backup of this run folder belongs. Outside git there is no such place. */
export function backupOf(dir: string): string | undefined {
  const backups = backupsFor(dir);
  return backups && join(backups.folder, encodeURIComponent(relative(backups.top, dir)));
}

/** Makes a run folder that git ignores, or mends one. Some ways of copying a folder leave out hidden files. */
export function makeRunFolder(dir: string): void {
  mkdirSync(join(dir, '..'), { recursive: true });
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  if (!existsSync(join(dir, '.gitignore'))) writeFileSync(join(dir, '.gitignore'), '*\n');
}

/** Gives the folder `to` those of the long strings and packs of `from` that it lacks. */
export function addMissing(from: string, to: string): void {
  const present = new Set(namesIn(join(to, 'blobs')));
  const blobs = namesIn(join(from, 'blobs')).filter((name) => !present.has(name) && !name.endsWith('.part'));
  if (blobs.length > 0) mkdirSync(join(to, 'blobs'), { recursive: true, mode: 0o700 });
  // Version 0.1 lists what `apply` has landed in a file of its own.
  const others = namesIn(from).filter((name) => name.endsWith('.pack') || name === 'applied');
  const files = [...blobs.map((name) => join('blobs', name)), ...others];
  for (const file of files) if (!existsSync(join(to, file))) linkOrCopy(join(from, file), join(to, file));
}

/** Puts back what a run folder lacks. A shorter journal, such as `git stash pop` brings back, is out of date. */
export function restoreRun(dir: string, backup = backupOf(dir)): void {
  const saved = backup && statOf(journalFile(backup));
  if (!backup || !saved) return;
  makeRunFolder(dir);
  addMissing(backup, dir);
  if ((statOf(journalFile(dir))?.size ?? -1) < saved.size) replaceWithLink(journalFile(backup), journalFile(dir));
}

/** Works as `restoreRun` does, for a reader, who may not be allowed to write and may meet a run that is just ending. */
export function tryRestoreRun(dir: string): void {
  try {
    restoreRun(dir);
  } catch {
    // The folder is read as it is.
  }
}

/** Restores every run of the checkout that holds `root`. */
export function restoreRuns(root: string): void {
  const backups = backupsFor(root);
  if (!backups) return;
  for (const name of namesIn(backups.folder)) {
    const dir = join(backups.top, decodeURIComponent(name));
    if (isInside(backups.top, dir)) tryRestoreRun(dir);
  }
}

/** Removes a run folder for good. */
export function removeRun(dir: string): void {
  for (const folder of [backupOf(dir), dir]) if (folder) rmSync(folder, { recursive: true, force: true });
}
