import { UserError } from '../../core/errors.ts';
import { changeAt } from '../../git/kept.ts';
import type { Change, UserCheckout } from '../../git/types.ts';
import type { CheckoutChange } from '../../journal/checkout.ts';
import type { RunState } from '../../journal/records.ts';
import { say, warn, withRun } from '../recovery.ts';

type Made = Change & Pick<CheckoutChange, 'path' | 'how'>;

/** What a run has done to the checkout and not undone, in order. A write that a kill cut short runs up to the present. */
async function changesOf({ checkout: history }: RunState, checkout: UserCheckout, current: string): Promise<Made[]> {
  const made: Made[] = [];
  for (const { path, how, trees, undone } of history.changes) {
    if (!undone) made.push({ path, how, ...('ref' in trees ? await changeAt(checkout, trees.ref) : trees) });
  }
  const { cutShort } = history;
  return cutShort && cutShort.base !== current ? [...made, { ...cutShort, how: 'cut-short', tree: current }] : made;
}

export default function undo(id: string): Promise<number> {
  return withRun(id, async (checkout, journal) => {
    const { repo } = checkout;
    const { state } = journal;
    const current = await checkout.snapshot();
    const changes = await changesOf(state, checkout, current);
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
      warn(`  To see what it changed: pancode show ${state.id}`);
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
    journal.append({ type: 'undo' });
    say(`Undid run ${state.id}: ${(await repo.describe({ base: current, tree })).files.join(', ')}`);
    const cut = changes.find(({ how }) => how === 'cut-short');
    if (cut) warn(`The run was killed while ${cut.path} was writing, so edits of yours since then went too.`);
    warn(`The workspace as it was is kept. To go back: pancode apply ${state.id} ${ref}`);
    return 0;
  });
}
