import { UserError } from '../../core/errors.ts';
import { allow, failed, isOrdinaryFailure, type Verdict } from '../../core/verdict.ts';
import { lastEntry } from '../../journal/records.ts';
import { evaluate } from '../../language/expression.ts';
import { hash } from '../../plan/fingerprint.ts';
import type { EachNode } from '../../plan/nodes.ts';
import type { Items } from '../../plan/types.ts';
import { MAX_STEPS } from '../../team/yaml.ts';
import { sum } from '../edits.ts';
import { listFiles } from '../glob.ts';
import { groupVerdict } from '../group.ts';
import { extend } from '../keys.ts';
import { type Result, resultOf, succeeded, varsOf } from '../result.ts';
import { seatsFor } from '../seats.ts';
import type { Input, Step } from '../step.ts';

async function listItems(items: Items, step: Step): Promise<unknown[]> {
  if ('list' in items) return items.list;
  if ('glob' in items) return listFiles(step.render(items.glob), step.context.workspace.cwd);
  const value = evaluate(items.expression, varsOf(step.context.names));
  if (Array.isArray(value)) return value;
  throw new UserError(`\`each: ${items.expression}\` is not a list`);
}

/** Names items by value and occurrence, so that a path stays the same when the list around it changes. */
function labelsOf(items: unknown[]): string[] {
  const counts = new Map<string, number>();
  return items.map((item) => {
    const text = typeof item === 'string' ? item : JSON.stringify(item);
    const long = text.length > 120 || text.includes('\n');
    const label = long ? `${text.slice(0, 40).replace(/\s+/g, ' ')}…${hash(text).slice(0, 8)}` : text;
    const count = (counts.get(label) ?? 0) + 1;
    counts.set(label, count);
    // A path shows the second `a` as `[a][2]`.
    return count === 1 ? label : `${label}][${count}`;
  });
}

/** While items wait to land, more are let in, to keep the slots at work. */
function windowOf({ concurrency, waitsToLand }: EachNode, step: Step): number {
  const slots = step.context.slots.size;
  return concurrency ?? (waitsToLand ? seatsFor(slots) : slots);
}

function verdictOf({ minSuccess, allowFailure }: EachNode, labels: string[], results: Result[]): Verdict {
  // Items whose failure was allowed leave the step not `ok`, unless `minSuccess` says how many are enough.
  const members = results.map(({ verdict }, index) => ({
    name: labels[index] as string,
    verdict: verdict.status === 'allowed' ? failed(verdict.cause, verdict.reason) : verdict,
  }));
  const verdict = groupVerdict(members, minSuccess);
  return allowFailure && !minSuccess && isOrdinaryFailure(verdict) ? allow(verdict) : verdict;
}

/** Runs a step once for each item, in a sliding window. A list stays the same until a step before it runs again. */
export default async function each(node: EachNode, step: Step, input: Input): Promise<Result> {
  const { run, path } = step;
  const { feedback } = input;
  const key = hash(node.items, feedback?.direct ? feedback.after : input.trail.after);
  const items = lastEntry(step.record, 'items', [key])?.items ?? (await listItems(node.items, step));
  run.items += items.length;
  if (run.items > MAX_STEPS)
    throw new UserError(
      `\`each\` brings the run to ${run.items} items; the limit is ${MAX_STEPS.toLocaleString('en')}`,
    );
  if (items.length === 0 && 'glob' in node.items) {
    return resultOf(failed('too-few', `no file matches ${step.render(node.items.glob)}`));
  }
  run.emit({ type: 'items', path, key, items });

  const labels = labelsOf(items);
  const results: Result[] = [];
  const queue = items.entries();

  async function takeItems(): Promise<void> {
    let { trail } = input;
    for (const [index, item] of queue) {
      const segment = { type: 'item', label: labels[index] as string } as const;
      const { interruption } = step;
      const result = interruption
        ? resultOf(interruption)
        : await step.withNames({ item, index }).child(segment, node.item, { ...input, trail });
      results[index] = result;
      // Items that take turns build on each other's files, which the cache must know.
      if (node.concurrency === 1) trail = { ...trail, changes: extend(trail, result, run.cache).changes };
    }
  }

  await Promise.all(Array.from({ length: Math.min(items.length, windowOf(node, step)) }, takeItems));
  const verdict = (!results.every(succeeded) && step.interruption) || verdictOf(node, labels, results);
  const output = results.map(({ value }) => value.output ?? null);
  return sum(step, resultOf(verdict, { output }), results);
}
