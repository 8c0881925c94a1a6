import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Mount } from '../../process/sandbox.ts';
import type { Workspace } from '../types.ts';
import type { Machine } from './types.ts';

/** Package managers' caches, under the home folder. None is a folder that programs are run from. */
const CACHES =
  '.cache .npm .yarn/berry .bun/install/cache .local/share/pnpm/store .cargo/registry .cargo/git go/pkg .m2/repository .gradle/caches'.split(
    ' ',
  );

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
    ...as('write', '/tmp', '/var/tmp', tmpdir(), env.TMPDIR, env.XDG_CACHE_HOME, env.npm_config_cache),
    ...as('write', ...CACHES.map((cache) => join(home, cache))),
    ...as('read', machine.root, machine.pool, gitDir, env.PANCODE_TESTING),
    ...as('write', ...state, ...machine.writable, worktree?.gitDir, (writes || !!worktree) && workspace.root),
    // Git LFS renames files out of `lfs/tmp`, which it cannot do across mounts.
    ...as('write', ...(writes ? inGit('objects', 'lfs') : inGit('lfs/tmp'))),
    ...as('read', ...inGit('objects/pack', 'objects/info'), ...guarded, ...readOnly),
    // Other runs' journals are hidden, and a nested run has somewhere to keep its own.
    ...as('empty', ...guarded.filter((path) => path.endsWith('/.pancode')).map((path) => join(path, 'runs'))),
  ];
}
