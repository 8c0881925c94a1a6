/** Git holds no empty folder, but a project may need one, such as `logs/`. Paths are raw. */
import { mkdirSync } from 'node:fs';
import { children, shareThread, stat } from './disk.ts';
import { bytes, type GitLocation, git, parents, records, toRaw } from './git.ts';
import { isRunData } from './ignored-kinds.ts';

/** Lists the untracked folders that git does not ignore, and that hold no other folder of that kind and no such file. */
export async function listEmptyFolders(location: GitLocation, ignored: Promise<string[]>): Promise<string[]> {
  const root = toRaw(location.root);
  const args = ['ls-files', '-z', '--others', '--directory', '--exclude-standard'];
  const [listed, ignoredPaths] = await Promise.all([git(location, args), ignored]);
  const skipped = new Set(ignoredPaths);
  const waiting = records(listed).flatMap((path) => (path.endsWith('/') ? [path.slice(0, -1)] : []));
  const empty: string[] = [];
  for (const folder of waiting) {
    if (skipped.has(folder) || isRunData(folder)) continue;
    const inside = children(`${root}/${folder}`).filter(({ name }) => !skipped.has(`${folder}/${name}`));
    if (inside.some(({ name }) => name === '.git')) continue;
    if (inside.length === 0) empty.push(folder);
    for (const child of inside) if (child.isDirectory()) waiting.push(`${folder}/${child.name}`);
    await shareThread();
  }
  return empty;
}

/** Makes those for which there is room. */
export function makeFolders(root: string, folders: string[]): void {
  for (const folder of folders) {
    const isBlocked = [...parents(folder), folder].some((at) => stat(`${root}/${at}`)?.isDirectory() === false);
    if (!isBlocked) mkdirSync(bytes(`${root}/${folder}`), { recursive: true });
  }
}
