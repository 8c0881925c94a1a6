import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';

/** A program on PATH; or else from conda-forge's package `spec`, installed under `.tools`. */
export function condaProgram(name, spec = name) {
  const prefix = join(import.meta.dirname, '.tools', name);
  const program = which.sync(name, { nothrow: true }) ?? join(prefix, 'bin', name);
  if (existsSync(program)) return program;
  if (!which.sync('micromamba', { nothrow: true })) throw new Error(`put ${name} or micromamba on PATH`);
  execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', spec]);
  return program;
}
