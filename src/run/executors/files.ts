/** Writes the files of a test, and of a scripted answer. */
import { chmodSync, existsSync, mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { UserError } from '../../core/errors.ts';
import { isInside, statOf } from '../../core/files.ts';
import type { File, Files } from '../../generated/script.ts';

export type FileSpec = Exclude<File, string>;

export const specOf = (file: File): FileSpec => (typeof file === 'string' ? { text: file } : file);

export const bytesOf = ({ text, base64 }: FileSpec): Buffer | undefined =>
  base64 === undefined ? (text === undefined ? undefined : Buffer.from(text)) : Buffer.from(base64, 'base64');

const realParent = (path: string): string =>
  existsSync(dirname(path)) ? realpathSync(dirname(path)) : realParent(dirname(path));

/** Removals come first, so that a file can take a folder's place. No link leads a write out of `root`. */
export function putFiles(files: Files, { root, cwd }: { root: string; cwd: string }): void {
  const specs = Object.entries(files).map(([name, file]) => ({ name, ...specOf(file) }));
  for (const spec of specs.sort((a, b) => Number(!a.absent) - Number(!b.absent))) {
    const path = resolve(cwd, spec.name);
    if (!isInside(realpathSync(root), realParent(path))) throw new UserError(`${spec.name} is outside the workspace`);
    const before = statOf(path);
    const bytes = bytesOf(spec);
    const modeOnly = spec.executable !== undefined && !bytes && before?.isFile();
    if (before && (spec.absent || spec.link || !before.isFile())) rmSync(path, { recursive: true });
    if (spec.absent) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (spec.link) symlinkSync(spec.link, path);
    else if (!modeOnly) writeFileSync(path, bytes ?? '');
    if (!spec.link && spec.executable !== undefined) chmodSync(path, spec.executable ? 0o755 : 0o644);
  }
}

/** Applies a patch at the top of a checkout, and gives the files that it names. */
export async function putPatch(patch: string, root: string): Promise<string[]> {
  const { applyPatch } = await import('../../git/index.ts');
  const { git, records, toRaw, toText } = await import('../../git/git.ts');
  await applyPatch(patch, root);
  const counts = await git({ root }, ['apply', '--numstat', '-z'], { input: toRaw(patch) });
  return records(toText(counts)).map((record) => resolve(root, record.replace(/^\S+\t\S+\t/, '')));
}
