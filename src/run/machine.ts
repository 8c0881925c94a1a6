/** What a runner and a worker both need on the machine that does the jobs. */
import { mkdtempSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { UserCheckout } from '../git/types.ts';
import type { WorkspaceSettings } from '../plan/types.ts';
import type { Secrets } from '../policy/secrets.ts';
import { shielded } from '../process/sandbox.ts';
import { bash, launch } from '../process/spawn.ts';
import type { Machine } from './jobs/types.ts';

export async function checkoutAt(
  cwd: string,
  run: string,
  settings: WorkspaceSettings,
  env: NodeJS.ProcessEnv,
  secrets: Secrets,
  signal: AbortSignal,
): Promise<UserCheckout> {
  const { openCheckout } = await import('../git/index.ts');
  return openCheckout(cwd, {
    run,
    settings,
    async setup(script, cwd) {
      const { code, error, stderr } = await launch({ argv: shielded(bash(script), env), cwd, env, signal });
      if (code !== 0)
        throw new UserError(`\`workspace.setup\` failed: ${error ?? secrets.mask(stderr).trim().slice(-2000)}`);
    },
  });
}

/** `close` removes its temporary folders, and the checkout's worktrees. */
export function machineFor(
  facts: Omit<Machine, 'pool' | 'writable' | 'tempDir'>,
  cwd: string,
  { writable }: WorkspaceSettings,
  checkout?: UserCheckout,
): { machine: Machine; close(): Promise<void> } {
  let temp: string | undefined;
  return {
    machine: {
      ...facts,
      pool: checkout?.pool,
      writable: writable.map((path) => resolve(cwd, path.replace(/^~(?=\/|$)/, facts.env.HOME ?? homedir()))),
      tempDir() {
        temp ??= mkdtempSync(join(tmpdir(), 'pancode-jobs-'));
        return mkdtempSync(join(temp, 'job-'));
      },
    },
    async close() {
      await checkout?.close();
      if (temp) rmSync(temp, { recursive: true, force: true });
    },
  };
}
