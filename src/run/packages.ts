/** Keeps a workspace's npm and pnpm packages in step with a lock file that has changed. */
import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { installerOf } from '../core/lockfiles.ts';
import { isProblem } from '../core/verdict.ts';
import type { Change } from '../git/types.ts';
import { checkoutOf } from './edits.ts';
import { runInstall } from './job.ts';
import type { Input, Step } from './step.ts';

/**
 * Installs for the lock files among `files`. A failure is only a warning: a check that needs the packages fails by
 * itself, and the summary gives the command.
 */
export async function install(step: Step, files: string[], input: Input): Promise<void> {
  const { root, cwd } = step.context.workspace;
  for (const file of step.run.resources.remote ? [] : files) {
    const script = installerOf(file)?.automatic;
    if (!script) continue;
    const folder = join(root, dirname(file));
    // Elsewhere, a lock file with no packages beside it is more likely a test's than a project's.
    const wanted = folder === root || folder === cwd || existsSync(join(folder, 'node_modules'));
    if (!wanted || !existsSync(join(root, file))) continue;
    const { verdict } = await runInstall(step, script, relative(cwd, folder), input);
    if (isProblem(verdict)) step.note('warning', `the packages of ${file} were not installed: ${verdict.reason}`);
  }
}

/** For a worktree that has the packages of `base`, and now holds `tree`. */
export async function installChanged(step: Step, trees: Change, input: Input): Promise<void> {
  await install(step, await checkoutOf(step).repo.filesOf(trees), input);
}
