import { constants, copyFileSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { isInside, statOf } from '../core/files.ts';
import type { WorkspaceSettings } from '../plan/types.ts';

/** Throws a UserError unless each path to link or copy, taken from `cwd`, is inside the checkout at `root`. */
export function checkSettings(cwd: string, root: string, settings: WorkspaceSettings): void {
  for (const key of ['link', 'copy'] as const) {
    for (const path of settings[key]) {
      const full = resolve(cwd, path);
      if (isInside(root, full) && !/^(\.git(\/|$)|$)/.test(relative(root, full))) continue;
      throw new UserError(`workspace.${key}: "${path}" must be a file or folder inside ${root}, outside .git.`);
    }
  }
}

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

interface Transfer {
  from: string;
  /** The checkout that supplies what the settings name and `from` lacks. */
  fallback?: string;
  to: string;
  /** The folder that the run started in, from the top of the checkout. */
  prefix: string;
  /** The folders of the worktree's tree. */
  folders: string[];
}

type Make = (source: string, target: string) => unknown;

/** Gives the worktree at `to` what the checkout at `from` has outside git, and gives the paths that it made. */
export async function provide(
  { from, fallback = from, to, prefix, folders }: Transfer,
  settings: WorkspaceSettings,
): Promise<string[]> {
  const made: string[] = [];
  const add = async (root: string, path: string, make: Make): Promise<void> => {
    const [source, target] = [join(root, path), join(to, path)];
    const [offered, present] = [statOf(source), statOf(target)];
    if (offered && !present) {
      mkdirSync(dirname(target), { recursive: true });
      await make(source, target);
      made.push(path);
    } else if (offered?.isDirectory() && present?.isDirectory() && !made.includes(path)) {
      for (const name of readdirSync(source)) await add(root, join(path, name), make);
    }
  };
  const addListed = async (patterns: string[], make: Make): Promise<void> => {
    for (const root of new Set([from, fallback])) {
      const cwd = join(root, prefix);
      for (const path of await expand(cwd, patterns)) await add(root, relative(root, resolve(cwd, path)), make);
    }
  };

  const copying = { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE };
  await addListed(settings.copy, (source, target) => cp(source, target, copying));
  for (const path of ['', ...folders].map((folder) => join(folder, 'node_modules'))) {
    const offered = statOf(join(from, path));
    if (offered?.isDirectory() && !statOf(join(to, path))) await add(from, path, () => linkPackages(from, to, path));
    else if (offered?.isSymbolicLink()) await add(from, path, symlinkSync);
  }
  await addListed(settings.link, symlinkSync);
  return made;
}
