import { mkdirSync, mkdtempSync, realpathSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { checkoutRoot, isInside } from '../core/files.ts';
import { ifReadable } from './disk.ts';

/**
 * Makes the private folder for the worktrees of the checkout at `root`. It is outside the checkout and, if that can be,
 * on the same disk, where copies can share blocks. `/tmp` comes late because a reboot empties it, and a folder whose
 * name begins with a dot because some tools pass over all that lies in one.
 */
export function makePoolFolder(root: string): string {
  const chosen = tmpdir() === '/tmp' ? [] : [tmpdir()];
  const beside = checkoutRoot(dirname(root)) ? [] : [dirname(root)];
  const home = homedir();
  const usable = [...chosen, '/var/tmp', home, '/tmp', ...beside].flatMap((path) => {
    const real = ifReadable(() => realpathSync(path));
    return real && !isInside(root, real) ? [{ path, real, disk: statSync(real).dev }] : [];
  });
  const { dev } = statSync(root);
  for (const { path, real } of [...usable.filter(({ disk }) => disk === dev), ...usable]) {
    const folder = path === home && !chosen.includes(home) ? join(real, '.local/state/pancode') : real;
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      return mkdtempSync(join(folder, 'pancode-'));
    } catch {
      // The next may be writable.
    }
  }
  throw new UserError(`No folder outside ${root} can be written, and worktrees need one. Set TMPDIR.`);
}
