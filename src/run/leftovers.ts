import type { RunState } from '../journal/records.ts';
import { removeJobsFolders } from './job-folders.ts';
import { removeSocket } from './nested/server.ts';

/** Removes what the run's last session has left in the temporary folder, if it was killed. */
export function removeLeftovers({ id, sessions }: RunState): void {
  removeJobsFolders(id);
  removeSocket(id, sessions);
}
