/** Where a branch starts: at HEAD, on the branches of the items that it comes after, or where the run has left it. */
import { failed, type Problem, refused } from '../core/verdict.ts';
import { nameProblem } from '../git/branches.ts';
import type { Branches, Mark, Tip } from '../git/types.ts';
import { hash } from '../plan/fingerprint.ts';
import { checkoutOf } from './edits.ts';
import type { Result } from './result.ts';
import type { Input, Step } from './step.ts';

export interface Start {
  tip: Tip;
  mark: Mark;
  /** The branch is there already, at `tip`. */
  exists: boolean;
  /** The entries of the changes that it holds. */
  holds: number[];
}

const clash = (one: string, other: string): boolean => `${one}/`.startsWith(`${other}/`) || other.startsWith(`${one}/`);

function branchesOf({ value }: Result): string[] {
  const own = value.branch ?? [...value.steps.values()].findLast((inner) => inner.value.branch)?.value.branch;
  return own?.name ? [own.name] : (own?.stack ?? []);
}

/** The branches of the items that a step comes after. One that changed nothing passes on those below it. */
export const stackOf = ({ after }: Input): string[] => [...new Set(after.flatMap(({ result }) => branchesOf(result)))];

async function stacked(branches: Branches, stack: string[]): Promise<Tip | Problem> {
  let tip: Tip | undefined;
  for (const name of stack) {
    const next = await branches.tipOf(`refs/heads/${name}`);
    if (!next) return failed('conflict', `the branch ${name}, which it is to start from, has gone`);
    const joined = tip ? await branches.join(tip, next, `Merge branch '${name}'`) : next;
    if ('conflicts' in joined) {
      const files = joined.conflicts.join(', ');
      return failed('conflict', `it is to start from ${stack.join(' and ')}, which conflict in ${files}`);
    }
    tip = joined;
  }
  return tip ?? branches.head();
}

/** Gives `done` if an earlier run of this step has made the branch. */
export async function startOf(name: string, step: Step, input: Input): Promise<Start | Problem | 'done'> {
  const { run, path } = step;
  const { branches } = checkoutOf(step).repo;
  const rival = [...run.branchNames].find(([other, owner]) => owner !== path && clash(name, other));
  if (rival) return refused(`${rival[1] || 'the run'} has the branch "${rival[0]}", so this cannot have "${name}"`);
  run.branchNames.set(name, path);

  const work = hash(step.context.plan.name, path, name);
  const found = await branches.find(name);
  const marks = found.state === 'taken' ? found.marks.filter((mark) => mark.work === work) : [];
  const own = marks.find((mark) => mark.run === run.id);
  if (found.state === 'taken' && (own || (path && marks.length > 0))) {
    if (found.where === 'remote') await branches.set(name, found.commit, undefined);
    if (!own) return 'done';
    if (found.where === 'checked-out')
      return refused(`the branch ${name} is checked out; switch to another, and resume`);
    const tip = (await branches.tipOf(found.commit)) as Tip;
    return { tip, mark: own, exists: true, holds: run.state.commits.get(own.commit) ?? [] };
  }

  // `--branch` is only about this repository.
  const problem = !path && found.state === 'taken' && found.where === 'remote' ? undefined : nameProblem(name, found);
  if (problem) return refused(problem);
  const tip = await stacked(branches, stackOf(input));
  return 'status' in tip ? tip : { tip, mark: { run: run.id, work, from: tip.tree }, exists: false, holds: [] };
}
