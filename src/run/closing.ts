/**
 * The closing check: before a run succeeds, each `verify` passes on the result.
 *
 * A step that follows another may undo what that one's check asked for, as the step that makes a new test pass does.
 * So a check that passes on the result less the changes of its followers has passed.
 */
import { isProblem, type Problem, within } from '../core/verdict.ts';
import type { Change } from '../git/types.ts';
import type { EntryOf } from '../journal/events.ts';
import { childrenOf, type RunState, type StepRecord } from '../journal/records.ts';
import { checkApart } from './checks.ts';
import { fillDeferred } from './executors/deferred.ts';
import { runCheck } from './job.ts';
import { lockfilesIn } from './packages.ts';
import { type Result, resultOf, succeeded } from './result.ts';
import { inOrder } from './resume.ts';
import type { Input, Step } from './step.ts';

interface Standing {
  step: StepRecord;
  verified: EntryOf<'verified'>;
  /** The steps that follow it, or follow one around it. */
  followers: StepRecord[];
}

function followersAmong(siblings: StepRecord[], step: StepRecord): StepRecord[] {
  const paths = new Set([step.path]);
  for (let known = 0; known < paths.size; ) {
    known = paths.size;
    for (const { path, needs } of siblings) if (needs?.some((need) => paths.has(need))) paths.add(path);
  }
  return siblings.filter(({ path }) => path !== step.path && paths.has(path));
}

/** The steps inside this one whose work is part of its own: not the earlier rounds of a loop, nor attempts that lost. */
function partsOf(step: StepRecord): StepRecord[] {
  const children = childrenOf(step);
  const lastRound = children.findLast(({ segment }) => segment.type === 'round');
  const winner = children.find(
    ({ segment, status, outcome }) =>
      segment.type === 'attempt' && status === 'succeeded' && outcome?.edits?.diff === step.outcome?.edits?.diff,
  );
  return children.filter(
    (child) => ['step', 'item'].includes(child.segment.type) || [lastRound, winner].includes(child),
  );
}

/** The checks that have passed on work which is in the result. */
function standingAmong(steps: StepRecord[], around: () => StepRecord[] = () => []): Standing[] {
  return steps.flatMap((step) => {
    const { verified, outcome, segment } = step;
    if (outcome?.edits?.state === 'kept') return [];
    let known: StepRecord[] | undefined;
    const followers = () =>
      (known ??= segment.type === 'step' ? [...followersAmong(steps, step), ...around()] : around());
    const own = verified ? [{ step, verified, followers: followers() }] : [];
    return [...own, ...standingAmong(partsOf(step), followers)];
  });
}

/** Outside git all that is known is whether another job has ended since the check began. */
function hasNewsFor({ steps }: RunState, { step, verified, followers }: Standing): boolean {
  if (followers.some(({ status }) => status !== 'skipped')) return false;
  const began = step.jobs.findLast(({ seq }) => seq < verified.seq)?.start ?? 0;
  return [...steps.values()].some(
    (other) => other !== step && other.jobs.some(({ role, end = 0 }) => role !== 'verify' && end > began),
  );
}

class Closing {
  /** By check and tree. */
  readonly #results = new Map<string, Promise<Result>>();
  readonly #earlier = new Map<string, Promise<string | undefined>>();

  constructor(
    private readonly step: Step,
    /** The workspace's tree, and the result. */
    private readonly trees: Change | undefined,
    private readonly input: Input,
  ) {}

  async problemOf(standing: Standing): Promise<Problem | undefined> {
    const { run } = this.step;
    const { verified, step } = standing;
    const tree = this.trees?.tree;
    const passedOn = (other: string | undefined) => run.state.passes.has(`${verified.check} ${other}`);
    if (tree ? passedOn(tree) : !hasNewsFor(run.state, standing)) return undefined;
    const earlier = await this.#without(standing.followers);
    if (earlier && passedOn(earlier)) return undefined;

    const { verdict } = await this.#check(standing, tree);
    if (!isProblem(verdict)) return undefined;
    if (earlier && earlier !== tree && succeeded(await this.#check(standing, earlier))) return undefined;
    return (
      this.step.interruption ?? within(`${step.path} passed its check, but the result of the run does not`, verdict)
    );
  }

  /** The result less the changes of these steps, as far as nothing has been edited over them. */
  #without(followers: StepRecord[]): Promise<string | undefined> {
    const { trees } = this;
    const { checkout } = this.step.context.workspace;
    const changes = followers.flatMap(({ outcome }) =>
      outcome?.edits?.state === 'landed' ? outcome.edits.changes : [],
    );
    if (!trees || !checkout || changes.length === 0) return Promise.resolve(trees?.tree);
    const name = changes.map(({ seq }) => seq).join();
    const reversed = inOrder(changes).map(({ base, tree }) => ({ base: tree, tree: base }));
    const known =
      this.#earlier.get(name) ?? checkout.repo.catchUp(reversed.reverse(), trees.tree).then(({ tree }) => tree);
    this.#earlier.set(name, known);
    return known;
  }

  #check(standing: Standing, tree: string | undefined): Promise<Result> {
    const name = `${standing.verified.check} ${tree}`;
    const known = this.#results.get(name) ?? this.#run(standing, tree);
    this.#results.set(name, known);
    return known;
  }

  async #run({ step: record, verified }: Standing, tree: string | undefined): Promise<Result> {
    const { run, context } = this.step;
    const { script, timeout, workspace: settings, check, inPlace } = verified;
    const { remote, machine } = run.resources;
    const filled = () => (remote ? verified.env : fillDeferred(verified.env, machine.env, run.secrets, () => {}));
    const env = run.passedWith.get(check) ?? filled();
    const step = this.step.at(record.path).with({ env, workspace: { ...context.workspace, settings } });
    const base = this.trees?.base;
    const result = await (base && tree && !(inPlace && base === tree)
      ? checkApart(step, { script, timeout }, { base, tree }, this.input)
      : runCheck(step, { script, timeout }, this.input));
    if (succeeded(result) && tree) run.emit({ type: 'passed', check, tree });
    return result;
  }
}

/** Gives a failed result unless every check of the run holds for `trees.tree`. `trees.base` is the workspace's own. */
export async function closingCheck(step: Step, trees: Change | undefined, input: Input): Promise<Result | undefined> {
  const { state, lockfiles } = step.run;
  for (const { outcome } of state.top) for (const file of lockfilesIn(outcome?.edits?.files ?? [])) lockfiles.add(file);
  const closing = new Closing(step, trees, input);
  const problems = await Promise.allSettled(standingAmong(state.top).map((standing) => closing.problemOf(standing)));
  for (const problem of problems) {
    if (problem.status === 'rejected') throw problem.reason;
    if (problem.value) return resultOf(problem.value);
  }
  return undefined;
}
