import { UserError } from '../../errors.ts';
import { say, UNDONE, warn, withRun } from '../recovery.ts';

export default function undo(id: string): Promise<number> {
  return withRun(id, async (checkout, state) => {
    const { repo } = checkout;
    const changes = state.changes.filter(({ base, tree }) => base !== tree);
    if (!(await repo.has(changes)))
      throw new UserError(`this repository no longer holds the changes of run ${state.id}.`);
    const refuse = (reason: string) => {
      warn(`Nothing was undone: ${reason}`);
      return 1;
    };

    const current = await checkout.snapshot();
    let tree = current;
    for (const change of changes.toReversed()) {
      const merged = await repo.merge({ base: change.tree, tree: change.base }, tree);
      if (merged.conflicts.length > 0) {
        refuse(`later edits overlap those of ${change.path} in ${merged.conflicts.join(', ')}`);
        warn(`  To see what it changed: git diff ${change.base} ${change.tree}`);
        return 1;
      }
      tree = merged.tree;
    }
    if (tree === current) {
      say(`The workspace holds no change of run ${state.id}.`);
      return 0;
    }

    const ref = await repo.keep(state.id, UNDONE, { base: tree, tree: current });
    const landed = await checkout.land({ change: { base: current, tree }, record() {} });
    if (landed.status === 'conflict') return refuse(landed.reason);
    say(`Undid run ${state.id}: ${(await repo.describe({ base: current, tree })).files.join(', ')}`);
    warn(`The workspace as it was is at ${ref}. To go back: pancode apply ${state.id} ${UNDONE}`);
    return 0;
  });
}
