import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';

/** The folder of the program `name`, from conda-forge's packages `specs`, installed under `.tools`. */
export function condaBin(name, ...specs) {
  const prefix = join(import.meta.dirname, '.tools', name);
  if (!existsSync(join(prefix, 'bin', name))) {
    if (!which.sync('micromamba', { nothrow: true })) throw new Error(`put micromamba on PATH, to install ${name}`);
    execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', ...specs]);
  }
  return join(prefix, 'bin');
}

/** A program on PATH; or else from conda-forge's package `spec`. */
export const condaProgram = (name, spec = name) =>
  which.sync(name, { nothrow: true }) ?? join(condaBin(name, spec), name);
