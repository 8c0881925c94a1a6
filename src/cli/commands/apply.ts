import { UserError } from '../../core/errors.ts';
import { clearWorktrees } from '../../git/index.ts';
import { changeAt, type Kept, listKept } from '../../git/kept.ts';
import type { Change, UserCheckout } from '../../git/types.ts';
import { readJournal } from '../../journal/read.ts';
import { parentOf, type RunState } from '../../journal/state.ts';
import { appliedRefs, markApplied, say, warn, withRun } from '../recovery.ts';

/** The path of the step that this is an attempt of, or a part of an attempt of; else its own. */
function stepOf({ name }: Kept, state: RunState): string {
  let path = name;
  for (let step = state.steps.get(name); step; step = parentOf(state, step)) {
    if (step.parent && step.path.startsWith(`${step.parent}~`)) path = step.parent;
  }
  return path;
}

/** Saves what a killed run had not: the work in its worktrees, and that which was waiting to land. */
async function rescue(checkout: UserCheckout, { id }: RunState, dir: string): Promise<void> {
  for (const { worktree } of await clearWorktrees(checkout, id)) {
    if (worktree) warn(`Some work could not be saved under a ref. It is in ${worktree}`);
  }
  const waiting = new Map<string, Change | undefined>();
  for (const entry of readJournal(dir)) {
    if (entry.type === 'result') waiting.set(entry.path, entry.outcome.pending);
    if (entry.type === 'step.end') waiting.delete(entry.path);
  }
  for (const [path, pending] of waiting) {
    if (pending && (await checkout.repo.has([pending]))) await checkout.repo.keep(id, path || '(run)', pending);
  }
}

/** A run's kept work, the latest first: that of a step comes before that of the steps inside it, which builds on it. */
async function keptBy(checkout: UserCheckout, state: RunState): Promise<Kept[]> {
  const at = ({ ref }: Kept) => state.kept.findIndex((entry) => entry.ref === ref);
  const all = (await listKept(checkout)).filter(({ run }) => run === state.id);
  return all.sort((a, b) => b.time - a.time || at(b) - at(a));
}

function choose(all: Kept[], state: RunState, step: string | undefined): Kept[] {
  if (all.length === 0) throw new UserError(`run ${state.id} has no kept work.`);
  const named = ({ name, ref }: Kept, wanted: string) =>
    [name, ref, state.steps.get(name)?.id].includes(wanted) ||
    (name.startsWith(wanted) && /^[[/#~]/.test(name.slice(wanted.length)));
  const open = (kept: Kept) => {
    const owner = state.steps.get(stepOf(kept, state)) ?? (kept.name === '(run)' ? state : undefined);
    return owner && owner.status !== 'succeeded';
  };
  const chosen = all.filter((kept) => (step === undefined ? open(kept) : named(kept, step || '(run)')));
  if (chosen.length > 0) return chosen;
  const problem = step === undefined ? 'kept only work that was replaced or undone' : `kept no work of "${step}"`;
  throw new UserError(
    `run ${state.id} ${problem}. Name one of: ${[...new Set(all.map(({ name }) => name))].join(', ')}`,
  );
}

export default function apply(id: string, step: string | undefined): Promise<number> {
  return withRun(id, async (checkout, state, dir) => {
    await rescue(checkout, state, dir);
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
        `  To merge it by hand, at the top of the repository: git diff-tree -p --binary ${ref} | git apply --reject`,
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
