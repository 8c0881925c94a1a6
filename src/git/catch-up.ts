import { toRaw, toText } from './git.ts';
import type { GitRepo } from './repo.ts';
import { edits, entries, type Version } from './trees.ts';
import type { Change, Merge } from './types.ts';

export async function catchUp(repo: GitRepo, changes: Change[], current: string): Promise<Merge> {
  const [made, present] = await Promise.all([edits(repo.location, changes), entries(repo.location, current)]);
  const history = new Map<string, Version[]>();
  for (const { path, before, after } of made) history.set(path, [...(history.get(path) ?? []), before, after]);

  const first: [string, Version][] = [];
  const last: [string, Version][] = [];
  for (const [path, versions] of history) {
    const now = present.get(path);
    if (now === versions.at(-1)) continue;
    last.push([path, versions.at(-1)]);
    if (now && !versions.includes(now)) first.push([path, versions[0]]);
  }
  if (last.length === 0) return { tree: current, conflicts: [] };

  const [base, tree] = await Promise.all([repo.edited(current, first), repo.edited(current, last)]);
  const merged = await repo.merge({ base, tree }, current);
  const named = new Set(merged.conflicts.map(toRaw));
  // A path with no history has changed only if it was in the way: a file where a folder belongs, or the reverse.
  const moved = await edits(repo.location, [{ base: current, tree: merged.tree }]);
  const undone = moved.filter(({ path }) => named.has(path) || !history.has(path));
  const displaced = undone.filter(({ before }) => before).map(({ path }) => toText(path));
  const restored = undone.map(({ path, before }): [string, Version] => [path, before]);
  return {
    tree: await repo.edited(merged.tree, restored),
    conflicts: [...new Set([...merged.conflicts, ...displaced])],
  };
}
