/** The private folders of a session's jobs. They are named for the run, so that they are found after a kill. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { namesIn } from '../core/links.ts';

const prefixOf = (run: string): string => `pancode-jobs-${run}-`;

/** Makes the folder that holds those of a session's jobs. They may hold secrets, as an MCP server's settings do. */
export const makeJobsFolder = (run: string): string => mkdtempSync(join(tmpdir(), prefixOf(run)));

export function removeJobsFolders(run: string): void {
  for (const name of namesIn(tmpdir()).filter((name) => name.startsWith(prefixOf(run))))
    rmSync(join(tmpdir(), name), { recursive: true, force: true });
}
