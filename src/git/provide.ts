import { constants, copyFileSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { isInside, statOf } from '../core/files.ts';
import type { WorkspaceSettings } from '../plan/types.ts';

/** Folders in `node_modules` that tools write to as they run. A worktree makes its own. */
const CACHES = new Set(['.cache', '.vite', '.vite-temp', '.vitest', '.tmp']);

/**
 * Makes a real folder with one link for each package, so that `npm ci` removes only links. A link to a package of the
 * repository's own leads to the worktree's copy.
 */
function linkPackages(from: string, to: string, folder: string): void {
  mkdirSync(join(to, folder));
  for (const entry of readdirSync(join(from, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const [source, target] = [join(from, path), join(to, path)];
    if (CACHES.has(entry.name)) continue;
    if (entry.isSymbolicLink()) {
      const leads = resolve(dirname(source), readlinkSync(source));
      symlinkSync(isInside(from, leads) ? relative(dirname(source), leads) || '.' : leads, target);
    } else if (entry.isFile()) copyFileSync(source, target);
    else if (/^(@|\.bin$)/.test(entry.name)) linkPackages(from, to, path);
    else symlinkSync(source, target);
  }
}

async function expand(cwd: string, patterns: string[]): Promise<string[]> {
  const globs = patterns.filter((pattern) => /[*?{]/.test(pattern));
  if (globs.length === 0) return patterns;
  const { glob } = await import('tinyglobby');
  const ignore = ['**/.git', '**/node_modules/*/**'];
  return [...patterns, ...(await glob(globs, { cwd, ignore, dot: true, onlyFiles: false, expandDirectories: false }))];
}

/**
 * Gives the worktree at `to` what the checkout at `from` has outside git, and gives the paths that it made.
 * `prefix` is where the run started, and `folders` are those of the worktree's tree.
 */
export async function provide(
  { from, to, prefix, folders }: { from: string; to: string; prefix: string; folders: string[] },
  settings: WorkspaceSettings,
): Promise<string[]> {
  const made: string[] = [];
  const add = async (path: string, make: (source: string, target: string) => unknown): Promise<void> => {
    const [source, target] = [join(from, path), join(to, path)];
    const [offered, present] = [statOf(source), statOf(target)];
    if (offered && !present) {
      mkdirSync(dirname(target), { recursive: true });
      await make(source, target);
      made.push(path);
    } else if (offered?.isDirectory() && present?.isDirectory() && !made.includes(path)) {
      for (const name of readdirSync(source)) await add(join(path, name), make);
    }
  };
  const listed = async (patterns: string[]) =>
    (await expand(join(from, prefix), patterns)).map((path) => relative(from, resolve(from, prefix, path)));

  const copying = { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE };
  for (const path of await listed(settings.copy)) await add(path, (source, target) => cp(source, target, copying));
  for (const path of ['', ...folders].map((folder) => join(folder, 'node_modules'))) {
    const offered = statOf(join(from, path));
    if (offered?.isDirectory() && !statOf(join(to, path))) await add(path, () => linkPackages(from, to, path));
    else if (offered?.isSymbolicLink()) await add(path, symlinkSync);
  }
  for (const path of await listed(settings.link)) await add(path, symlinkSync);
  return made;
}
