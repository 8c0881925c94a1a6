import { posix } from 'node:path';

export const listed = (files: string[]): string =>
  files.slice(0, 10).join(', ') + (files.length > 10 ? ` and ${files.length - 10} more` : '');

/** Says which of `files` lie outside `scope`. Globs start at `folder`; it and the files start at the top of the checkout. */
export async function scopeViolation(files: string[], scope: string[], folder: string): Promise<string | undefined> {
  const { default: picomatch } = await import('picomatch');
  const matcher = (globs: string[]): ((file: string) => boolean) => {
    const paths = globs.map((glob) => posix.normalize(glob).replace(/\/$/, ''));
    const matches = picomatch([...paths, ...paths.map((path) => (path === '.' ? '**' : `${path}/**`))], { dot: true });
    // A rendered item such as `pages/[id].js` names that file, whatever it would mean as a glob.
    return (file) => paths.includes(file) || matches(file);
  };
  const included = scope.filter((glob) => !glob.startsWith('!'));
  const excluded = scope.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1));
  const [allows, denies] = [matcher(included.length || !excluded.length ? included : ['**']), matcher(excluded)];
  const outside = files
    .map((file) => posix.relative(`/${folder}`, `/${file}`))
    .filter((file) => !allows(file) || denies(file));
  if (outside.length === 0) return undefined;
  return `it changed ${listed(outside)}, outside its scope (${scope.join(', ')}); undo that, or widen \`scope\``;
}

export function protectedViolation(files: string[], protectedPaths: string[]): string | undefined {
  const touched = files.filter((file) => protectedPaths.some((path) => file === path || file.startsWith(`${path}/`)));
  if (touched.length === 0) return undefined;
  return `it changed ${listed(touched)}, which is protected from agents; only \`--mode admin\` allows that`;
}
