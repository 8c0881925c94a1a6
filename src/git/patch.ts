import { UserError } from '../core/errors.ts';
import { toRaw, tryGit } from './git.ts';

/**
 * Applies a patch to the files in `cwd`, which need not be in a repository. A file's part of the patch may be there
 * already, since agents that write in place at once see each other's edits.
 */
export async function applyPatch(patch: string, cwd: string): Promise<void> {
  const garbled = /^diff --git (.*\uFFFD.*)$/m.exec(patch);
  if (garbled) throw new UserError(`a patch cannot hold a file name that is not UTF-8: ${garbled[1]}`);
  const apply = (text: string, ...flags: string[]) =>
    tryGit({ root: cwd }, ['apply', '--whitespace=nowarn', ...flags], { input: toRaw(text) });
  if ((await apply(patch)).code === 0) return;
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const { code, stderr } = await apply(part);
    if (code !== 0 && (await apply(part, '--reverse', '--check')).code !== 0) throw new UserError(stderr.trim());
  }
}
