/** What is known of Python's environments without starting Python. */
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isInside, textOf } from '../core/files.ts';
import { checkoutPathIn, realPath } from './redirect.ts';

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/**
 * Whether the programs in `bin` belong to an environment outside the checkout that has an editable install of it. A
 * venv, a conda environment and `~/.local` all have this layout.
 */
export function importsCheckout(bin: string, checkout: string): boolean {
  if (isInside(checkout, realPath(bin))) return false;
  const lib = join(dirname(bin), 'lib');
  const sites = namesIn(lib).flatMap((name) => (/^(python|pypy)3/.test(name) ? join(lib, name, 'site-packages') : []));
  return sites.some((site) =>
    namesIn(site)
      .filter((name) => /\.pth$|^_+editable.*\.py$/.test(name))
      .some((name) => checkoutPathIn(textOf(join(site, name)), { checkout, staying: [] })),
  );
}
