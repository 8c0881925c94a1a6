import { UserError } from '../../core/errors.ts';
import type { Change } from '../../git/types.ts';
import { readJournal } from '../../journal/read.ts';
import type { RunState } from '../../journal/state.ts';
import { say, warn, withRun } from '../recovery.ts';

type Made = Change & { path: string; seq: number; cutShort?: true };

/**
 * What a run did to the checkout, in order. A step that was writing in place when the run was killed has no end on
 * record, so its change runs to the next state that the journal holds, or else to the present.
 */
function changesOf(state: RunState, dir: string, current: string): Made[] {
  const made: Made[] = [...state.changes];
  const writing = new Map<string, Omit<Made, 'tree'>>();
  let killed: Omit<Made, 'tree'>[] = [];
  const close = (tree: string, seq: number) => {
    for (const write of killed.splice(0)) made.push({ ...write, tree, seq, cutShort: true });
  };
  for (const entry of [...readJournal(dir), { type: 'session' } as const]) {
    if (entry.type === 'write' || entry.type === 'change') close(entry.base, entry.seq - 0.5);
    if (entry.type === 'write') writing.set(entry.path, entry);
    if (entry.type === 'change') writing.delete(entry.path);
    if (entry.type !== 'session') continue;
    killed = [...killed, ...writing.values()].slice(0, 1);
    writing.clear();
  }
  close(current, Number.MAX_SAFE_INTEGER);
  return made.filter(({ base, tree }) => base !== tree).sort((a, b) => a.seq - b.seq);
}

export default function undo(id: string): Promise<number> {
  return withRun(id, async (checkout, state, dir) => {
    const { repo } = checkout;
    const current = await checkout.snapshot();
    const changes = changesOf(state, dir, current);
    if (!(await repo.has(changes)))
      throw new UserError(`this repository does not hold the changes of run ${state.id}.`);

    let tree = current;
    for (const change of changes.toReversed()) {
      const merged = await repo.merge({ base: change.tree, tree: change.base }, tree);
      tree = merged.tree;
      if (merged.conflicts.length === 0) continue;
      warn(
        `Nothing was undone: later edits overlap those of ${change.path || 'the run'} in ${merged.conflicts.join(', ')}`,
      );
      warn(`  To see what it changed: git diff ${change.base} ${change.tree}`);
      return 1;
    }
    if (tree === current) {
      say(`The workspace holds no change of run ${state.id}.`);
      return 0;
    }

    const ref = await repo.keep(state.id, '(undo)', { base: tree, tree: current });
    const landed = await checkout.land({ change: { base: current, tree }, record() {} });
    if (landed.status === 'conflict') {
      warn(`Nothing was undone: ${landed.reason}`);
      return 1;
    }
    say(`Undid run ${state.id}: ${(await repo.describe({ base: current, tree })).files.join(', ')}`);
    const cut = changes.find(({ cutShort }) => cutShort);
    if (cut) warn(`The run was killed while ${cut.path} was writing, so edits of yours since then went too.`);
    warn(`The workspace as it was is kept. To go back: pancode apply ${state.id} ${ref}`);
    return 0;
  });
}
