import { childPath } from '../../core/path.ts';
import { isProblem, SUCCEEDED, type Verdict, within } from '../../core/verdict.ts';
import { lastEntry } from '../../journal/records.ts';
import { asText } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import type { GateNode } from '../../plan/nodes.ts';
import { walk } from '../../plan/walk.ts';
import { sum } from '../edits.ts';
import type { Decision } from '../executors/types.ts';
import { extend, type Trail } from '../keys.ts';
import { alone, type Result, resultOf } from '../result.ts';
import type { Followed, Input, Step } from '../step.ts';

const readsNotes = ({ node }: Followed): boolean =>
  [...walk([node.step])].some(({ kind }) => kind === 'agent' || kind === 'team');

/** The steps that a note makes run again. A script or a gate cannot act on one, so it goes back to the nearest agent. */
function revisedBy(last: Followed): Followed[] {
  const line = [last];
  for (let first: Followed | undefined = last; first; first = first.input.followed.at(-1)) {
    if (first !== last) line.unshift(first);
    if (readsNotes(first)) return line;
  }
  return [last];
}

class Gate {
  /** Each step that has run again, as it now stands. */
  readonly #revised = new Map<string, Result>();
  /** What the revisions themselves gave. */
  readonly #revisions: Result[] = [];
  /** The entry at which the latest revision ended. */
  #revisedAt: number | undefined;
  readonly #step: Step;

  constructor(
    private readonly node: GateNode,
    step: Step,
    private readonly input: Input,
  ) {
    const { steps } = step.context.names;
    this.#step = step.withNames({ steps: (id) => this.#revised.get(id) ?? steps(id) });
  }

  /** What is to be approved. */
  get #subject(): Result | undefined {
    const before = this.input.followed.at(-1);
    return before && (this.#revised.get(before.node.step.id) ?? before.result);
  }

  async run(): Promise<Result> {
    const { run, path } = this.#step;
    const before = this.input.followed.at(-1);
    for (;;) {
      const keys = this.#step.keys(this.#revisedAt);
      const [key] = keys;
      const message = this.#step.withNames({ previous: this.#subject }).render(this.node.message);
      const past = lastEntry(this.#step.record, 'decision', keys);
      const answer = past ?? (await this.#ask(message, keys));
      if (this.#step.interruption) return this.#end(this.#step.interruption);
      if (!answer || (answer.decision === 'revise' && !before)) {
        run.emit({ type: 'question', path, key });
        const reason = answer ? `${message} (no step before it can be revised)` : message;
        return this.#end({ status: 'paused', cause: 'approval', reason });
      }

      const { decision, note } = answer;
      const after = past?.seq ?? run.emit({ type: 'decision', path, key, decision, note });
      if (decision === 'approve') return this.#end(SUCCEEDED);
      if (decision === 'reject' || !before)
        return this.#end({ status: 'rejected', cause: 'approval', reason: 'a person rejected it' });
      const verdict = await this.#revise(before, note, { ...this.input.trail, after });
      if (isProblem(verdict)) return this.#end(verdict);
    }
  }

  /** An answer that was given to `resume` holds only for the very question at which the run paused. */
  #ask(message: string, keys: string[]): Promise<Decision | undefined> {
    const { run, path, record, context } = this.#step;
    const question = lastEntry(record, 'question');
    const open = question && question.seq > (lastEntry(record, 'decision')?.seq ?? 0) ? question : undefined;
    const awaited = open !== undefined && keys.includes(open.key);
    if (open && !awaited) {
      this.#step.note(
        'warning',
        'this step or one before it has changed since the pause, so the question is asked anew',
      );
    }
    const shown = this.#subject;
    const subject = [asText(shown?.value.output), shown?.edits.diff].filter(Boolean).join('\n\n');
    const asking = { path, message, subject, revisable: shown !== undefined, awaited, signal: context.signal };
    return run.clock.during('asking', () => run.ask(asking));
  }

  /** Runs the steps again. Only the first is told the note, and the others build on its new work. */
  async #revise(before: Followed, note: string | undefined, start: Trail): Promise<Verdict> {
    const { run, path } = this.#step;
    const { steps } = this.#step.context.names;
    let trail = start;
    for (const [at, { node, parent, order, input, result: first }] of revisedBy(before).entries()) {
      const { id } = node.step;
      const was = steps(id) ?? first;
      const told = {
        text: prompt('revise', { note }),
        answers: was.value.contributions,
        direct: true,
        after: input.trail.after,
      };
      const followed = input.followed.map((other) => ({ ...other, result: steps(other.node.step.id) ?? other.result }));
      const segment = { type: 'step', id } as const;
      const result = await parent
        .withNames({ steps, previous: followed.at(-1)?.result })
        .child(segment, node, { ...input, followed, trail, feedback: at === 0 ? told : undefined }, order);
      run.emit({ type: 'revision', path, revised: childPath(parent.path, segment), of: result.seq });
      this.#revisions.push(result);
      if (isProblem(result.verdict)) return within(id, result.verdict);

      this.#revised.set(id, alone(await sum(parent, result, [was, result])));
      for (const [innerId, inner] of result.value.steps) this.#revised.set(innerId, inner);
      this.#revisedAt = result.seq;
      trail = extend(trail, result, run.cache);
    }
    return SUCCEEDED;
  }

  /** Later steps read the revised steps, and the subject's diff passes through the gate as its output does. */
  #end(verdict: Verdict): Promise<Result> {
    const subject = this.#subject;
    const steps = new Map(this.#revised);
    if (subject && verdict.status === 'succeeded') steps.set(this.node.id, { ...subject, verdict });
    return sum(this.#step, resultOf(verdict, { output: subject?.value.output, steps }), this.#revisions);
  }
}

/** Asks a person. A revision runs the step before again, and then they are asked again. */
export default function gate(node: GateNode, step: Step, input: Input): Promise<Result> {
  return new Gate(node, step, input).run();
}
