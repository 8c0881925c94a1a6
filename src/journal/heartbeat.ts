/** A file that a live session keeps touching. After a kill, its time tells the run's edits from later ones. */
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const INTERVAL_MS = 200;

/** `session` is the number of the entry that began it. */
const fileOf = (dir: string, session: number): string => join(dir, `alive-${session}`);

/** Gives the function that ends it. A beat that fails only makes `undo` leave more alone. */
export function startHeartbeat(dir: string | undefined, session: number): () => void {
  if (!dir) return () => {};
  const file = fileOf(dir, session);
  const attempt = (work: () => void) => {
    try {
      work();
    } catch {
      // The run's folder is gone, or the disk is full.
    }
  };
  const beat = () => attempt(() => writeFileSync(file, ''));
  beat();
  const timer = setInterval(beat, INTERVAL_MS).unref();
  return () => {
    clearInterval(timer);
    attempt(() => rmSync(file));
  };
}

/** Gives a time by which a session that was killed had died, if that is known. */
export function deadBy(dir: string | undefined, session: number): number | undefined {
  const last = dir ? statSync(fileOf(dir, session), { throwIfNoEntry: false }) : undefined;
  return last && last.mtimeMs + INTERVAL_MS * 1.5;
}
