import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Mount } from '../../process/sandbox.ts';
import type { Workspace } from '../types.ts';
import type { Machine } from './types.ts';

/** Package managers' caches. None is a folder that programs are run from. */
export function cachesOf(env: Machine['env']): string[] {
  const under = (folder: string, ...names: string[]): string[] =>
    names.map((name) => resolve(env.HOME ?? homedir(), folder, name));
  const moved = 'XDG_CACHE_HOME npm_config_cache NPM_CONFIG_CACHE PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE';
  return [
    ...under('', '.cache', '.npm', '.yarn/berry', '.bun/install/cache', '.local/share/pnpm/store', '.m2/repository'),
    ...under(env.CARGO_HOME || '.cargo', 'registry', 'git'),
    ...under(env.GOPATH || 'go', 'pkg'),
    ...under(env.GRADLE_USER_HOME || '.gradle', 'caches'),
    ...moved.split(' ').flatMap((name) => env[name]?.match(/^\/.+/) ?? []),
  ];
}

/** What a sandboxed program may write. `writes`: its work is to be kept, so it may add to the object store too. */
export function mountsFor(
  workspace: Workspace,
  machine: Machine,
  { writes, state = [], readOnly = [] }: { writes: boolean; state?: string[]; readOnly?: string[] },
): Mount[] {
  const { env } = machine;
  const { worktree } = workspace;
  const home = env.HOME ?? homedir();
  const gitDir = workspace.checkout?.repo.gitDir;
  const as = (access: Mount['access'], ...paths: (string | false | undefined)[]): Mount[] =>
    paths.filter((path) => typeof path === 'string').map((path) => ({ path, access }));
  const inGit = (...parts: string[]): string[] => (gitDir ? parts.map((part) => join(gitDir, part)) : []);
  const guarded = machine.protectedPaths.map((path) => join(machine.root, path));

  return [
    // The user's folders stay read-only even when they lie in a temporary folder.
    ...as('read', home),
    ...as('write', '/tmp', '/var/tmp', tmpdir(), env.TMPDIR, ...cachesOf(env)),
    ...as('read', machine.root, machine.pool, gitDir, env.PANCODE_TESTING),
    ...as('write', ...state, ...machine.writable, worktree?.gitDir, (writes || !!worktree) && workspace.root),
    // Git LFS renames files out of `lfs/tmp`, which it cannot do across mounts.
    ...as('write', ...(writes ? inGit('objects', 'lfs') : inGit('lfs/tmp'))),
    ...as('read', ...inGit('objects/pack', 'objects/info'), ...guarded, ...readOnly),
    // Other runs' journals are hidden, and a nested run has somewhere to keep its own.
    ...as('empty', ...guarded.filter((path) => path.endsWith('/.pancode')).map((path) => join(path, 'runs'))),
  ];
}
