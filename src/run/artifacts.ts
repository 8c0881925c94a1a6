/**
 * The folder that every step can write. While a session lasts it is a temporary folder, which a worktree and the sandbox
 * reach and `git clean` does not. It has the same path in each session, and between them its files are in the run folder.
 */
import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, UserError } from '../core/errors.ts';
import type { Run } from './run.ts';

const COPYING = { recursive: true, verbatimSymlinks: true };

/** A socket or a pipe cannot be copied. */
function isKept(path: string): boolean {
  const found = lstatSync(path);
  return found.isFile() || found.isDirectory() || found.isSymbolicLink();
}

export const artifactsOf = (run: string): string => join(realpathSync(tmpdir()), `pancode-artifacts-${run}`);

/** A folder that a killed session has left is newer than what `runDir` holds. */
function openArtifacts(folder: string, runDir: string | undefined): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = lstatSync(folder);
  if (!found.isDirectory() || found.uid !== process.getuid?.())
    throw new UserError(`${folder} is not yours; remove it`);
  const kept = runDir && join(runDir, 'artifacts');
  if (kept && existsSync(kept)) cpSync(kept, folder, { ...COPYING, force: false });
}

/** If this throws, the folder stays. */
function keepArtifacts(folder: string, runDir: string | undefined): void {
  if (runDir && existsSync(folder)) {
    const kept = join(runDir, 'artifacts');
    rmSync(kept, { recursive: true, force: true });
    if (readdirSync(folder).length > 0) cpSync(folder, kept, { ...COPYING, filter: isKept });
  }
  rmSync(folder, { recursive: true, force: true });
}

/** Moves what a killed session has left to its run folder. */
export function rescueArtifacts(run: string, runDir: string): void {
  const folder = artifactsOf(run);
  if (!existsSync(folder)) return;
  openArtifacts(folder, runDir);
  keepArtifacts(folder, runDir);
}

export async function withArtifacts<T>(
  folder: string,
  runDir: string | undefined,
  run: Run,
  work: () => Promise<T>,
): Promise<T> {
  openArtifacts(folder, runDir);
  try {
    return await work();
  } finally {
    try {
      keepArtifacts(folder, runDir);
    } catch (error) {
      run.note('warning', `the artifacts could not be kept with the run, and are in ${folder}: ${messageOf(error)}`);
    }
  }
}
