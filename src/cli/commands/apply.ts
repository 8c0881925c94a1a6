import { UserError } from '../../errors.ts';
import type { RunState } from '../../journal/state.ts';
import { clearWorktrees } from '../../workspace/index.ts';
import { changeAt, type Kept, listKept } from '../../workspace/kept.ts';
import type { UserCheckout } from '../../workspace/types.ts';
import { appliedRefs, markApplied, say, UNDONE, warn, withRun } from '../recovery.ts';

/** The path of the step that this is an attempt of. */
const stepOf = ({ name, ref }: Kept, { steps }: RunState): string =>
  steps.has(name) ? name.replace(/~\d+(?=$|[/#])/g, '') : ref;

/** A run's kept work, named by step, the latest first: that of a step holds that of the steps inside it. */
async function keptBy(checkout: UserCheckout, state: RunState): Promise<Kept[]> {
  const at = ({ ref }: Kept) => state.kept.findIndex((entry) => entry.ref === ref);
  return (await listKept(checkout))
    .filter(({ run }) => run === state.id)
    .map((kept) => ({ ...kept, name: state.kept[at(kept)]?.path ?? kept.name }))
    .sort((a, b) => at(b) - at(a));
}

function choose(all: Kept[], state: RunState, step: string | undefined): Kept[] {
  if (all.length === 0) throw new UserError(`run ${state.id} has no kept work.`);
  const named = ({ name, ref }: Kept, wanted: string) =>
    [name, ref, state.steps.get(name)?.id].includes(wanted) ||
    (name.startsWith(wanted) && /^[[/#~]/.test(name.slice(wanted.length)));
  const open = (kept: Kept) => kept.name !== UNDONE && state.steps.get(stepOf(kept, state))?.status !== 'succeeded';
  const chosen = all.filter((kept) => (step === undefined ? open(kept) : named(kept, step)));
  if (chosen.length > 0) return chosen;
  const problem = step === undefined ? 'kept only work that was replaced or undone' : `kept no work of "${step}"`;
  throw new UserError(
    `run ${state.id} ${problem}. Name one of: ${[...new Set(all.map(({ name }) => name))].join(', ')}`,
  );
}

export default function apply(id: string, step: string | undefined): Promise<number> {
  return withRun(id, async (checkout, state, dir) => {
    for (const { worktree } of await clearWorktrees(checkout, state.id)) {
      if (worktree) warn(`Some work could not be saved under a ref. It is in ${worktree}`);
    }
    const steps = new Map<string, Kept[]>();
    for (const kept of choose(await keptBy(checkout, state), state, step)) {
      steps.set(stepOf(kept, state), [...(steps.get(stepOf(kept, state)) ?? []), kept]);
    }
    let code = 0;
    for (const attempts of steps.values()) {
      const before = attempts.filter(({ ref }) => appliedRefs(dir).includes(ref));
      if (!(await applyOne(checkout, before.length > 0 ? before : attempts, dir))) code = 1;
    }
    return code;
  });
}

/** Lands the first of these attempts that fits. */
async function applyOne(checkout: UserCheckout, attempts: Kept[], dir: string): Promise<boolean> {
  const problems: string[] = [];
  for (const { ref, name } of attempts) {
    const change = await changeAt(checkout, ref);
    let applied = { base: change.base, tree: change.base };
    const landed = await checkout.land({ change, record: (made) => (applied = made) });
    if (landed.status === 'conflict') {
      problems.push(
        `${name} was not applied: ${landed.reason}`,
        `  To see it: git show ${ref}`,
        `  To merge it by hand: git diff --binary ${ref}^ ${ref} | git apply --reject`,
      );
      continue;
    }
    markApplied(dir, ref);
    const { files } = await checkout.repo.describe(applied);
    say(files.length > 0 ? `Applied ${name}: ${files.join(', ')}` : `${name} is in the workspace already.`);
    return true;
  }
  problems.forEach(warn);
  return false;
}
