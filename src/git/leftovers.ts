import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { hasEnded } from '../process/identity.ts';
import { emptyPool, type PoolRecord, recordFile } from './pool.ts';
import { PoolEntry } from './pool-entry.ts';
import type { Repo, UserCheckout } from './types.ts';

/** Work found in a worktree of a dead run: now under a ref, or still in the worktree if it could not be saved. */
export interface Leftover {
  run: string;
  files: string[];
  ref?: string;
  worktree?: string;
}

const list = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

function poolRecords(gitDir: string): PoolRecord[] {
  return list(join(gitDir, 'pancode'))
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => {
      const file = join(gitDir, 'pancode', name);
      try {
        const record: PoolRecord = JSON.parse(readFileSync(file, 'utf8'));
        return recordFile(gitDir, record.folder) === file ? [record] : [];
      } catch {
        // Its run is just starting or ending.
        return [];
      }
    });
}

/** Lists the pool's folders, with those that only git still knows of. */
function entriesOf(repo: Repo, folder: string): PoolEntry[] {
  const prefix = `${basename(folder)}-`;
  const known = list(join(repo.gitDir, 'worktrees')).filter((name) => name.startsWith(prefix));
  const names = new Set([...list(folder), ...known.map((name) => name.slice(prefix.length))]);
  return [...names].filter((name) => /^\d+$/.test(name)).map((name) => new PoolEntry(repo, join(folder, name)));
}

async function save(repo: Repo, run: string, entry: PoolEntry): Promise<Leftover | undefined> {
  const { lease, files, root } = entry;
  if (!lease || !existsSync(root)) {
    entry.lease = undefined;
    return;
  }
  if (lease.abandoned) return { run, files: [], worktree: root };
  try {
    const change = { base: lease.base, tree: await files.recover(lease.base, lease.hidden, repo.location.root) };
    if (change.tree === change.base) return;
    return {
      run,
      files: (await repo.describe(change)).files,
      ref: await repo.keep(run, lease.name ?? '(scratch)', change),
    };
  } catch {
    entry.lease = { ...lease, abandoned: true };
    return { run, files: [], worktree: root };
  }
}

/**
 * Removes the worktrees that `run` left behind, or with no `run` those of every run that has died. Their work is first
 * kept under a ref. One whose work cannot be saved stays, unless `force` is set.
 */
export async function clearWorktrees(checkout: UserCheckout, run?: string, force = false): Promise<Leftover[]> {
  const { repo } = checkout;
  const found: Leftover[] = [];
  for (const record of poolRecords(repo.gitDir)) {
    if (record.folder === checkout.pool || (run ? record.run !== run : !hasEnded(record.owner))) continue;
    const left = entriesOf(repo, record.folder);
    for (const entry of left) {
      const leftover = await save(repo, record.run, entry);
      if (force && leftover?.worktree) entry.lease = undefined;
      else if (leftover) found.push(leftover);
    }
    await emptyPool(repo, record.folder, left);
  }
  return found;
}
