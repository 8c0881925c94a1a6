/** Where a branch starts: at HEAD, on the branches of the items that it comes after, or where the run has left it. */
import { failed, type Problem, refused } from '../core/verdict.ts';
import { nameProblem } from '../git/branches.ts';
import { branchOf } from '../git/head.ts';
import type { Branches, Mark, Tip } from '../git/types.ts';
import { maskedData } from '../journal/hidden.ts';
import { hash } from '../plan/fingerprint.ts';
import { checkoutOf } from './edits.ts';
import type { Result } from './result.ts';
import type { Input, Step } from './step.ts';

export interface Start {
  tip: Tip;
  mark: Mark;
  /** Where the branch is, if it is there already. `tip` also has what those below it have gained since. */
  old: string | undefined;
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

/** Merges the branches of `stack`, into `tip` if there is one. */
async function stacked(branches: Branches, stack: string[], tip?: Tip): Promise<Tip | Problem | undefined> {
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
  return tip;
}

/** The branch that the run belongs to, wherever the user has gone since. A detached HEAD has none. */
export async function homeOf(step: Step): Promise<string | undefined> {
  const { run } = step;
  if (run.state.head) return run.state.head;
  const branch = await branchOf(checkoutOf(step).repo.location);
  if (branch && !step.path) run.emit({ type: 'head', branch });
  return branch;
}

async function homeTip(branches: Branches, step: Step): Promise<Tip> {
  const home = await homeOf(step);
  return (home && (await branches.tipOf(`refs/heads/${home}`))) || branches.head();
}

/** Tells one request from another, where the team, the step and the branch's name are the same. */
function requestOf(read: string[], { run, context }: Step): string {
  const { task, inputs } = context.names;
  return hash(maskedData([task, ...read.map((name) => inputs[name])], run.secrets.mask));
}

/** Gives `done` if an earlier run has made the branch for this item, with the same task and the same `inputs`. */
export async function startOf(
  name: string,
  inputs: string[],
  step: Step,
  input: Input,
): Promise<Start | Problem | 'done'> {
  const { run, path } = step;
  const { branches } = checkoutOf(step).repo;
  const isItem = step.segments.some(({ type }) => type === 'item');
  // One item's name is no reason to hold back the others, so `allowFailure` and `minSuccess` may excuse it.
  const refuse = (reason: string): Problem => (isItem ? failed('branch', reason) : refused(reason));
  const rival = [...run.branchNames].find(([other, owner]) => owner !== path && clash(name, other));
  if (rival) return refuse(`${rival[1] || 'the run'} has the branch "${rival[0]}", so this cannot have "${name}"`);
  run.branchNames.set(name, path);

  const place = hash(step.context.plan.name, path, name);
  const work = `${place}-${requestOf(inputs, step)}`;
  const found = await branches.find(name);
  const marks = found.state === 'taken' ? found.marks.filter((mark) => mark.work.startsWith(place)) : [];
  const own = marks.find((mark) => mark.run === run.id);
  if (found.state === 'taken' && (own || (isItem && marks.length > 0))) {
    if (!own && !marks.some((mark) => mark.work === work))
      return refuse(`the branch "${name}" exists already, from a run with another task or other inputs`);
    if (found.where === 'remote') await branches.set(name, found.commit, undefined);
    if (!own) return 'done';
    if (found.where === 'checked-out')
      return refused(`the branch ${name} is checked out; switch to another, and resume`);
    const tip = (await stacked(branches, stackOf(input), await branches.tipOf(found.commit))) as Tip | Problem;
    if ('status' in tip) return tip;
    return { tip, mark: own, old: found.commit, holds: run.state.commits.get(own.commit) ?? [] };
  }

  // `--branch` is only about this repository.
  const problem = !path && found.state === 'taken' && found.where === 'remote' ? undefined : nameProblem(name, found);
  if (problem) return refuse(problem);
  const tip = (await stacked(branches, stackOf(input))) ?? (await homeTip(branches, step));
  return 'status' in tip ? tip : { tip, mark: { run: run.id, work, from: tip.tree }, old: undefined, holds: [] };
}
