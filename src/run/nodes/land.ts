/** No pending work leaves this node: it has landed, or it is kept under a ref. */
import { interruptionOf } from '../../core/signals.ts';
import { failed, isProblem, type Problem, SUCCEEDED, within } from '../../core/verdict.ts';
import type { Change } from '../../git/types.ts';
import { lastEntry } from '../../journal/records.ts';
import { prompt } from '../../language/prompts.ts';
import { hash } from '../../plan/fingerprint.ts';
import { lowerResolver } from '../../plan/lower.ts';
import type { Check, LandNode, Resolution } from '../../plan/nodes.ts';
import { checkoutOf, inScratch, keep } from '../edits.ts';
import { runCheck } from '../job.ts';
import { showStep, taskText, withEnv } from '../prompt.ts';
import { type Edits, fromOutcome, type OrderedChange, type Result, succeeded, toOutcome } from '../result.ts';
import { failedToLand, hasLanded } from '../resume.ts';
import { Lease } from '../slots.ts';
import { again, type Input, type Step } from '../step.ts';

/** What a step has done, and the journal entry that says so if it has work to land. */
interface Work {
  result: Result;
  seq: number;
}

/** Work that could not land. It is still pending, and not yet kept. `files` is empty if the merged tree failed its check. */
interface Conflict extends Work {
  change: Change;
  files: string[];
  problem: Problem;
}

const isConflict = (landing: Result | Conflict): landing is Conflict => 'problem' in landing;

const landed = ({ diff, files }: Edits, changes: OrderedChange[]): Edits => ({ state: 'landed', diff, files, changes });

class Landing {
  /** The step as its check and its resolver see it. */
  readonly #helping: Step;

  constructor(
    private readonly node: LandNode,
    private readonly step: Step,
    private readonly input: Input,
  ) {
    const own = Object.keys(node.env).length > 0;
    this.#helping = own ? withEnv(step.withNames({ round: 1, last: () => undefined }), node.env) : step;
  }

  async run(): Promise<Result> {
    const { node, step } = this;
    const first = await this.#land(await this.#work());
    if (!isConflict(first)) return first;
    if (node.onConflict === 'fail') return this.#giveUp(first);
    // Conflicts are redone one at a time, so only first tries can get in the way again.
    const { workspace, signal } = step.context;
    return Lease.during(
      () => workspace.turn.take(signal),
      () => this.#redo(first),
    );
  }

  /** Work that waited to land when an earlier session ended is not done again. */
  async #work(): Promise<Work> {
    const { node, step, input } = this;
    const { record, run } = step;
    const past = node.resumes === 'never' ? undefined : lastEntry(record, 'result', step.keys());
    if (!record || !past) return this.#journal(await step.enter(node.body, input));

    const { seq } = past;
    const result = fromOutcome(past.outcome);
    const { change } = result.edits as Edits & { state: 'pending' };
    if (hasLanded(run.state, record, seq))
      return { result: { ...result, edits: landed(result.edits, [{ ...change, seq }]) }, seq };
    const conflicted = failedToLand(record, past);
    if (!conflicted && (await checkoutOf(step).repo.has([change]))) return { result, seq };
    const afresh = conflicted && node.resumes === 'afresh';
    return this.#journal(
      await step.enter(node.body, afresh ? again(input, { type: 'conflict', number: seq }, result) : input),
    );
  }

  #journal(result: Result): Work {
    const { run, path } = this.step;
    const waits = this.node.resumes !== 'never' && succeeded(result) && result.edits.state === 'pending';
    return {
      result,
      seq: waits ? run.emit({ type: 'result', path, key: this.step.keys()[0], outcome: toOutcome(result) }) : 0,
    };
  }

  async #check(check: Check, tree: string): Promise<string | undefined> {
    const { verdict } = await inScratch(this.#helping, (inner) => runCheck(inner, check, this.input), tree);
    return isProblem(verdict) ? verdict.reason : undefined;
  }

  async #land({ result, seq }: Work): Promise<Result | Conflict> {
    const { step } = this;
    const { run, path } = step;
    const { check } = this.node;
    const { edits } = result;
    if (edits.state !== 'pending' || !succeeded(result)) return keep(step, result);

    const { change } = edits;
    const { workspace, signal } = step.context;
    const key = hash(check?.script, this.#helping.context.env, workspace.settings);
    let changes: OrderedChange[] = [];
    const landing = await checkoutOf(step)
      .land({
        change,
        signal,
        verify: check && { key, run: (tree) => this.#check(check, tree) },
        record(applied, cancels) {
          const event = { type: 'change', path, landing: true, cancels, ...applied } as const;
          const seq = workspace.worktree ? run.emit({ ...event, inWorktree: true }) : run.commit(event);
          changes = cancels ? [] : [{ ...applied, seq }];
        },
      })
      .catch(async (error) => {
        await keep(step, result);
        throw error;
      });
    if (landing.status === 'landed') return { ...result, edits: landed(edits, changes) };
    if (landing.status === 'withdrawn' || signal.aborted)
      return keep(step, { ...result, verdict: interruptionOf(signal) });
    return { result, seq, change, files: landing.files, problem: failed('conflict', landing.reason) };
  }

  #giveUp({ result, problem }: Conflict, verdict = problem): Promise<Result> {
    return keep(this.step, { ...result, verdict });
  }

  async #redo(first: Conflict): Promise<Result> {
    const { node, step } = this;
    let conflict = first;
    for (let tries = 0; tries <= step.context.slots.outermost.size && !step.interruption; tries++) {
      step.note('info', `${conflict.problem.reason}; working on it again`);
      await keep(step, conflict.result, { superseded: true });
      const input = again(this.input, { type: 'conflict', number: conflict.seq }, conflict.result);
      const redone =
        typeof node.onConflict === 'object'
          ? await this.#resolve(node.onConflict, conflict, input)
          : await step.enter(node.body, input);
      if (!succeeded(redone)) await this.#giveUp(conflict);
      const landing = await this.#land(this.#journal(redone));
      if (!isConflict(landing)) return landing;
      conflict = landing;
    }
    return this.#giveUp(conflict, step.interruption);
  }

  /** Has an agent settle a conflict, in a worktree that holds the merge with its markers. Gives the work to land. */
  async #resolve({ resolver, id, task }: Resolution, conflict: Conflict, input: Input): Promise<Result> {
    const step = this.#helping;
    const { result, problem } = conflict;
    const { diff, files } = result.edits;
    const unresolved = (verdict: Problem): Result => ({ ...result, verdict, edits: { state: 'kept', diff, files } });
    const checkout = checkoutOf(step);
    const base = await checkout.snapshot();
    const { tree, conflicts } = await checkout.repo.merge(conflict.change, base);
    // An ignored file in the way is in no worktree, so no agent can deal with it.
    if (conflicts.length === 0 && conflict.files.length > 0) return unresolved(problem);

    const { reason } = problem;
    const text = prompt('resolve', { task: taskText(step, task), conflicts, reason, step: showStep(id, result) });
    const node = lowerResolver(step.context.plan, this.node, text, { base, tree });
    const { verdict, edits } = await step.child({ type: 'helper', role: 'resolve' }, node, {
      ...input,
      feedback: undefined,
    });
    if (isProblem(verdict)) return unresolved(within(`${reason}; ${resolver.name}`, verdict));
    const untouched = (edits.state === 'pending' ? edits.change.tree : base) === tree;
    if (untouched || markersIn(edits.diff) > markersIn(diff)) {
      return unresolved(failed('conflict', `${reason}, and ${resolver.name} did not resolve it`));
    }
    return { ...result, verdict: SUCCEEDED, edits };
  }
}

const markersIn = (diff: string): number => diff.match(/^\+(<{7}|>{7})( |\r?$)/gm)?.length ?? 0;

export default function land(node: LandNode, step: Step, input: Input): Promise<Result> {
  return new Landing(node, step, input).run();
}
