import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';

/** What a sandboxed program may do with a path. `empty` hides it behind a new, writable folder. */
export interface Mount {
  path: string;
  access: 'write' | 'read' | 'empty';
}

const BASE = '--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --cap-drop ALL'.split(' ');
let works: boolean | undefined;

/** Whether bubblewrap can be used here. It is tried once. */
export function hasSandbox(env: NodeJS.ProcessEnv): boolean {
  if (env.PANCODE_SANDBOX === 'off') return false;
  works ??= spawnSync('bwrap', [...BASE, 'true'], { env, stdio: 'ignore', timeout: 10_000 }).status === 0;
  return works;
}

/** Wraps `argv` so that all is read-only but the mounts. A deeper mount wins, and of two on one path the later. */
export function inSandbox(argv: string[], cwd: string, mounts: Mount[]): string[] {
  const flags = mounts
    .filter(({ path }) => existsSync(path))
    .map(({ path, access }) => ({ path: realpathSync(path), access }))
    .filter(({ path }) => path !== '/')
    .sort((a, b) => a.path.length - b.path.length)
    .flatMap(({ path, access }) =>
      access === 'empty' ? ['--tmpfs', path] : [access === 'write' ? '--bind-try' : '--ro-bind-try', path, path],
    );
  return ['bwrap', ...BASE, ...flags, '--chdir', cwd, '--', ...argv];
}

/** Under `pancode test`, wraps `argv` so that the project that was copied is read-only, where bubblewrap works. */
export function shielded(argv: string[], env: NodeJS.ProcessEnv): string[] {
  const project = env.PANCODE_TESTING;
  if (!project || !hasSandbox(env)) return argv;
  return ['bwrap', '--dev-bind', '/', '/', '--ro-bind', project, project, '--', ...argv];
}
