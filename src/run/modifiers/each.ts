import { UserError } from '../../core/errors.ts';
import { evaluate } from '../../language/expression.ts';
import { render } from '../../language/template.ts';
import type { Items, Node } from '../../plan/types.ts';
import { MAX_STEPS } from '../../team/yaml.ts';
import { listFiles } from '../glob.ts';
import { extend, hash } from '../keys.ts';
import { allowed, failed, isOrdinaryFailure, together } from '../outcome.ts';
import { interruption } from '../signals.ts';
import { verdict } from '../steps/group.ts';
import type { Context, Done, Modifier, Run } from '../types.ts';
import { partOf, record } from './record.ts';
import { isLeaf } from './slot.ts';

/** How many items a run has listed. The planner cannot count those of an expression or a glob. */
const listed = new WeakMap<Run, number>();

async function listItems(each: Items, { vars, plan, workspace }: Context): Promise<unknown[]> {
  if ('list' in each) return each.list;
  if ('glob' in each) return listFiles(render(each.glob, vars, plan.partials), workspace);
  const value = evaluate(each.expression, vars);
  if (Array.isArray(value)) return value;
  throw new UserError(`\`each: ${each.expression}\` is not a list`);
}

/** Names items by value and occurrence, so that a path stays the same when the list around it changes. */
function labels(items: unknown[]): string[] {
  const counts = new Map<string, number>();
  return items.map((item) => {
    const text = typeof item === 'string' ? item : JSON.stringify(item);
    const label =
      text.length > 120 || text.includes('\n')
        ? `${text.slice(0, 40).replace(/\s+/g, ' ')}…${hash(text).slice(0, 8)}`
        : text;
    const count = (counts.get(label) ?? 0) + 1;
    counts.set(label, count);
    return count === 1 ? `[${label}]` : `[${label}][${count}]`;
  });
}

/** A verified item holds no slot while it waits to land, so more are let in, to keep the slots at work. */
const windowOf = (node: Node, { limits: { concurrency } }: Run): number =>
  node.concurrency ?? (isLeaf(node) && node.verify !== undefined ? 3 * concurrency - 2 : concurrency);

/** `each`: once per item, in a sliding window. */
export const each: Modifier = (next) => {
  const runItem = record(next);
  return async (node, context) => {
    if (!node.each) return next(node, context);
    const { run, info, signal, feedback } = context;
    const revised = feedback?.of?.info === info ? feedback : undefined;
    const key = hash(node.each, (revised?.of ?? context).trail.after);
    const items = run.history.lists.get(key + info.path) ?? (await listItems(node.each, context));
    const total = (listed.get(run) ?? 0) + items.length;
    listed.set(run, total);
    if (total > MAX_STEPS) throw new UserError(`\`each\` brings the run to ${total} items; the limit is 100,000`);
    if (items.length === 0 && 'glob' in node.each) {
      return failed(`no file matches ${render(node.each.glob, context.vars, context.plan.partials)}`);
    }
    run.history.lists.set(key + info.path, items);
    run.emit({ type: 'items', path: info.path, key, items });

    // With `each`, `minSuccess` counts items. The rest of the step is the same whatever the list holds.
    const one = { ...node, each: undefined, minSuccess: undefined };
    const names = labels(items);
    const outcomes: Done[] = [];
    const queue = items.entries();
    const worker = async (): Promise<void> => {
      let { trail } = context;
      for (const [index, item] of queue) {
        const part = partOf({ ...context, trail, vars: { ...context.vars, item, index } }, names[index] as string);
        if (revised) part.feedback = { ...revised, answer: (revised.answer as unknown[])[index] };
        const done = signal.aborted ? interruption(signal) : await runItem(one, part);
        outcomes[index] = done;
        // Items that take turns build on each other's files, which the cache must know.
        if (node.concurrency === 1) trail = { ...trail, changes: extend(trail, done, context).changes };
      }
    };
    await Promise.all(Array.from({ length: Math.min(items.length, windowOf(node, run)) }, worker));
    const judged = outcomes.map((done) => ({ ...done, tolerated: undefined }));
    const whole = {
      ...verdict(
        judged,
        names.map((name) => name.slice(1, -1)),
        node.minSuccess,
      ),
      ...(await together(outcomes, context)),
    };
    if (signal.aborted && outcomes.some(({ status }) => status !== 'succeeded'))
      return { ...whole, ...interruption(signal) };
    // Items whose failure was allowed leave the step not `ok`, unless `minSuccess` says how many are enough.
    const excused = node.allowFailure && !node.minSuccess && isOrdinaryFailure(whole);
    return excused ? allowed(whole) : whole;
  };
};
