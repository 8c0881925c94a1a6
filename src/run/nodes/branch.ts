/**
 * Works in a worktree that starts at a commit, and makes the result a branch.
 *
 * - A step's branch is made only if the step succeeds. A run's also holds what passed when the rest did not.
 * - A branch only grows. Whatever runs again starts from its tip, and adds to it.
 * - The commits follow from the changes in the journal alone, so a resume makes the same ones.
 */
import { crashed, isProblem, type Verdict } from '../../core/verdict.ts';
import type { Tip } from '../../git/types.ts';
import { flatten, type RunState } from '../../journal/records.ts';
import type { BranchNode, Node } from '../../plan/nodes.ts';
import { listed } from '../../policy/policy.ts';
import { homeOf, type Start, stackOf, startOf } from '../branch-start.ts';
import { commitsOf } from '../commits.ts';
import { checkoutOf, describe, keep } from '../edits.ts';
import { inOrder, landedIn, type OrderedChange, type Result, resultOf, succeeded } from '../result.ts';
import type { Input, Step } from '../step.ts';
import { inWorktree } from '../worktrees.ts';
import { close } from './close.ts';

/** What was done in the worktree. */
interface Done {
  result: Result;
  changes: OrderedChange[];
  /** What has passed in it may go on the branch. */
  commits: boolean;
}

/** After a rejection, or before an approval, nothing counts as having passed, whatever else has gone wrong. */
const leavesWhatPassed = ({ status }: Verdict, { top }: RunState): boolean =>
  ['failed', 'over-budget', 'stopped'].includes(status) &&
  !flatten(top).some((step) => step.status === 'rejected' || step.status === 'paused');

async function work(body: Node, { tip, mark, holds }: Start, step: Step, input: Input): Promise<Done> {
  let [changes, isPartial]: [OrderedChange[], boolean] = [[], false];
  async function inside(outer: Step): Promise<Result> {
    const inner = outer.with({ workspace: { ...outer.context.workspace, origin: mark.from, holds: new Set(holds) } });
    const result = await inner.enter(body, input);
    changes = landedIn(result.edits).filter(({ seq }) => !holds.includes(seq));
    isPartial = !step.path && leavesWhatPassed(result.verdict, step.run.state);
    return close(result, inner, input);
  }
  const from = { base: tip.tree, tree: tip.tree, head: tip.commit };
  const result = await inWorktree(step.with({ seat: undefined }), inside, { from });
  const isSaved = !isProblem(result.verdict) || result.verdict.cause !== 'unsaved';
  return { result, changes, commits: succeeded(result) || (isPartial && isSaved) };
}

function defaultMessage({ run, path, context }: Step): string {
  const { plan, names } = context;
  const subject = path ? `${plan.name}: ${path}` : run.secrets.mask(names.task).trim().split('\n', 1)[0]?.slice(0, 72);
  return `${subject || `Run ${plan.name}`}\n\nMade by the pancode team ${plan.name}, run ${run.id}.`;
}

/** Gives `tree` with the changes that passed, less any that cannot be had without one that did not. */
async function whatPassed(changes: OrderedChange[], tree: string, step: Step) {
  const { repo } = checkoutOf(step);
  const passed: OrderedChange[] = [];
  for (const change of inOrder(changes).filter(({ unfinished }) => !unfinished)) {
    const merged = await repo.merge(change, tree);
    if (merged.conflicts.length > 0) {
      step.note('warning', `a change to ${listed(merged.conflicts)} rests on work that failed, so the branch lacks it`);
      continue;
    }
    passed.push(change);
    tree = merged.tree;
  }
  return { passed, tree };
}

/** Adds the work to the branch, and gives its tip. */
async function commit(name: string, start: Start, { result, changes }: Done, step: Step): Promise<Tip> {
  const { branches } = checkoutOf(step).repo;
  const whole = result.edits.state === 'pending' ? result.edits.change.tree : start.tip.tree;
  const { passed, tree } = succeeded(result)
    ? { passed: changes, tree: whole }
    : await whatPassed(changes, start.tip.tree, step);
  const hasMerged = start.old !== undefined && start.old !== start.tip.commit;
  if (tree === start.tip.tree && !hasMerged) return start.tip;
  const { mask } = step.run.secrets;
  const commits = commitsOf(passed).map((one) => ({ ...one, message: one.message && mask(one.message) }));
  const tip = await branches.extend(start.tip, commits, { tree, message: defaultMessage(step) }, start.mark);
  const holds = [...start.holds, ...passed.map(({ seq }) => seq)];
  step.run.commit({ type: 'commits', commit: tip.commit as string, holds });
  await branches.set(name, tip.commit as string, start.old);
  return tip;
}

export default async function branch(node: BranchNode, step: Step, input: Input): Promise<Result> {
  const { run, path } = step;
  const name = 'text' in node.name ? node.name.text : step.render(node.name.template).trim();
  const start = await startOf(name, node.inputs, step, input);
  if (start !== 'done' && 'status' in start) return resultOf(start);
  const stack = stackOf(input);
  const base = stack[0] ?? (await homeOf(step));
  const made = { name, base, stack };
  if (start === 'done')
    return resultOf({ status: 'skipped', reason: `an earlier run has made the branch ${name}` }, { branch: made });

  const done = await work(node.body, start, step, input);
  let { result } = done;
  let { tip } = start;
  try {
    if (done.commits) tip = await commit(name, start, done, step);
  } catch (error) {
    result = { ...result, verdict: crashed(error) };
  }
  const isWhole = result.edits.state === 'pending' && result.edits.change.tree === tip.tree;
  if (!isWhole) result = await keep(step, result);
  if (tip === start.tip && !(start.old && (!path || succeeded(result)))) {
    if (succeeded(result)) step.note('warning', `nothing changed, so the branch ${name} was not made`);
    return { ...result, value: { ...result.value, branch: { base, stack } } };
  }

  if (!path) run.emit({ type: 'branch', name, tree: tip.tree });
  const whole = await describe(step, { base: start.mark.from, tree: tip.tree });
  return { ...result, value: { ...result.value, branch: made }, edits: { state: 'kept', ...whole } };
}
