/** Makes sure that what a resumed run takes as done is really there. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Change, Checkout, Repo } from '../git/types.ts';
import type { Entry } from '../journal/events.ts';
import type { EntryOf } from '../journal/state.ts';
import { passes } from './outcome.ts';
import type { Session } from './session.ts';
import type { Context, Run } from './types.ts';

/** In a new worktree, makes a finished step's changes again. False if it cannot, and then the step is not finished. */
export async function replayChanges(past: EntryOf<'step.end'>, { workspace, run }: Context): Promise<boolean> {
  const { worktree } = workspace;
  const changes = run.history.inOrder(past.outcome.changes ?? []);
  if (!worktree || changes.length === 0 || run.history.landed(past.path, past.seq)) return true;
  if (!(await worktree.repo.has(changes))) return false;
  const base = await worktree.snapshot();
  const { tree, conflicts } = await worktree.repo.catchUp(changes, base);
  return conflicts.length === 0 && (await worktree.land({ change: { base, tree }, record() {} })).status === 'landed';
}

/** The changes that an entry speaks of, which another clone would need to resume from it. */
export function changesIn(entry: Entry): Change[] {
  if (entry.type === 'change') return [{ base: entry.base, tree: entry.tree }];
  if (entry.type !== 'step.end' && entry.type !== 'result') return [];
  const { changes = [], pending } = entry.outcome;
  return pending ? [...changes, pending] : changes;
}

export const packChanges = (repo: Repo, changes: Change[], dir: string, session: number): Promise<void> =>
  repo.pack(changes, join(dir, `changes-${session}.pack`));

/** Sorts what was done in the user's checkout: the changes of finished steps, and where unfinished ones wrote. */
function review(entries: Entry[]): { changes: Change[]; unsure: (file: string) => boolean } {
  const kept = new Set<EntryOf<'change'>>();
  const writing = new Map<string, EntryOf<'change'> | undefined>();
  const touched = new Set<string>();
  for (const entry of entries) {
    if (entry.type === 'write') writing.set(entry.path, undefined);
    if (entry.type === 'change' && entry.landing) kept.add(entry);
    else if (entry.type === 'change') writing.set(entry.path, entry);
    if (entry.type !== 'step.end' || !writing.has(entry.path)) continue;
    const change = writing.get(entry.path);
    writing.delete(entry.path);
    if (change && (passes(entry.outcome) || entry.outcome.status === 'rejected')) kept.add(change);
    else for (const file of entry.outcome.files ?? []) touched.add(file);
  }
  const changes = [...kept].filter(({ base, tree }) => base !== tree).sort((a, b) => a.seq - b.seq);
  return { changes, unsure: (file) => writing.size > 0 || touched.has(file) };
}

/** Lands again whatever has gone from the user's checkout. Gives the files that it put back, or why it cannot. */
async function restoreCheckout(
  checkout: Checkout,
  entries: Entry[],
  dir: string,
  asIs: boolean,
): Promise<{ files: string[] } | { refusal: string }> {
  const { repo } = checkout;
  const all = entries.flatMap(changesIn);
  if (all.length > 0 && !(await repo.has(all))) {
    for (const pack of readdirSync(dir).filter((name) => name.endsWith('.pack'))) await repo.unpack(join(dir, pack));
  }
  const { changes, unsure } = review(entries);
  if (changes.length === 0 || asIs) return { files: [] };
  const way = 'put them back, or resume with `--as-is` to go on from the files as they are';
  if (!(await repo.has(changes))) return { refusal: `this clone lacks the changes that the run had made; ${way}` };

  const base = await checkout.snapshot();
  const { tree, conflicts } = await repo.catchUp(changes, base);
  const lost = conflicts.filter((file) => !unsure(file));
  if (lost.length > 0) return { refusal: `the run's changes to ${lost.join(', ')} have been edited over; ${way}` };
  const landed = await checkout.land({ change: { base, tree }, record() {} });
  if (landed.status === 'conflict') return { refusal: `the run's changes are gone, and ${landed.reason}; ${way}` };
  return { files: (await repo.describe({ base, tree })).files };
}

/** Takes over from earlier sessions. Gives why the run cannot go on, if it cannot. */
export async function recover(
  { equipment: { checkout }, journal, past, asIs = false }: Session,
  run: Run,
): Promise<string | undefined> {
  if (!checkout || !journal.dir || past.length === 0) return undefined;
  const { clearWorktrees } = await import('../git/index.ts');
  for (const { files, ref, worktree } of await clearWorktrees(checkout, journal.id)) {
    const message = `what an interrupted step had done${files.length ? ` to ${files.join(', ')}` : ''} is in ${ref ?? worktree}`;
    run.note('info', message);
  }
  const restored = await restoreCheckout(checkout, past, journal.dir, asIs);
  if ('refusal' in restored) return restored.refusal;
  const { files } = restored;
  if (files.length) run.note('info', `put back the run's changes to ${files.join(', ')}`);
  return undefined;
}
