import { dirname, join } from 'node:path';
import { isInside, textOf } from '../../core/files.ts';
import type { Redirect } from '../../policy/redirect.ts';

/**
 * Gives the settings that pnpm needs in a worktree that has its packages.
 *
 * - It picks a store that it can link from, which across mounts is not the user's, and then refuses the packages.
 * - Its hard links would share each file with the user's copy, so that an edit to one changed both.
 */
export function pnpmEnv(cwd: string, { checkout, worktree }: Redirect): NodeJS.ProcessEnv {
  const state = [cwd, worktree].map((folder) => textOf(join(folder, 'node_modules/.modules.yaml'))).find(Boolean);
  // The file is YAML in old versions, and JSON in new ones.
  const [, store] = /^\s*"?storeDir"?: ["']?(\/.*?)["']?,?$/m.exec(state ?? '') ?? [];
  if (!store) return {};
  const [, major] = /packageManager"?: ["']?pnpm@(\d+)/.exec(state ?? '') ?? [];
  const prefix = Number(major) >= 11 ? 'pnpm_config' : 'npm_config';
  return {
    [`${prefix}_package_import_method`]: 'clone-or-copy',
    ...(!isInside(checkout, store) && { [`${prefix}_store_dir`]: dirname(store) }),
  };
}
