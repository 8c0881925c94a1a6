import { createHash } from 'node:crypto';
import type { Vars } from '../language/types.ts';
import type { Node, Plan } from '../plan/types.ts';
import type { Context, Done, Trail } from './types.ts';

/** Fields of steps, agents and plans that cannot change what a finished step did, so editing them repeats nothing. */
const INCIDENTAL = new Set([
  ...['at', 'written', 'files', 'description', 'parallel', 'cache', 'isolate', 'onConflict'],
  ...['timeout', 'budget', 'limits', 'retries', 'maxRounds', 'maxTurns', 'concurrency'],
]);

function essentials(this: object, key: string, value: unknown): unknown {
  const ours = 'allowFailure' in this || 'written' in this || 'readsChanges' in this;
  return ours && INCIDENTAL.has(key) ? undefined : value;
}

export const hash = (...values: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(values, essentials)).digest('base64url').slice(0, 22);

const definitions = new WeakMap<Node, { key: string; text: string }>();

/** A step as written, with the partials that it uses, and a hash of that. */
export function definition(node: Node, { partials }: Plan): { key: string; text: string } {
  let known = definitions.get(node);
  if (known === undefined) {
    const texts = new Set([JSON.stringify(node, essentials)]);
    for (const text of texts) {
      for (const [, name = ''] of text.matchAll(/\{\{~?#?>[\s\\"']*([^\s\\"'}~]+)/g)) texts.add(partials[name] ?? '');
    }
    known = { key: hash(...texts), text: [...texts].join() };
    definitions.set(node, known);
  }
  return known;
}

const givens = new WeakMap<object, Map<string, string>>();

/** A hash of the task, and of the inputs that a step's text may read. They can be long, so each set is hashed once. */
function given(text: string, { task, inputs }: Vars): string {
  const [some, all] = [text.includes('inputs'), /\binputs(?![.\w"])/.test(text)];
  const read = Object.entries(inputs).filter(([name]) => all || (some && text.includes(name)));
  const names = read.map(([name]) => name).join();
  const known = givens.get(inputs) ?? new Map<string, string>();
  if (!known.has(names)) givens.set(inputs, known.set(names, hash(task, Object.fromEntries(read))));
  return known.get(names) as string;
}

/** A step is reused on resume if its path and this key are the same. The trail stands for the steps before it. */
export function stepKey(node: Node, { plan, vars, env, trail, feedback, attempt }: Context): string {
  const { key, text } = definition(node, plan);
  const item = /\bindex\b(?!\.\w)/.test(text) ? [vars.item, vars.index] : vars.item;
  return hash(key, given(text, vars), item, env, trail.after, feedback?.text, attempt);
}

/** The trail that a step leaves. */
export const extend = (trail: Trail, done: Done, { run }: Context): Trail => ({
  after: done.seq ?? trail.after,
  changes: run.cache && done.diff ? hash(trail.changes, done.diff) : trail.changes,
});

const one = <T>(values: T[]): T | string => (new Set(values).size > 1 ? hash([...new Set(values)]) : (values[0] as T));

/** The trail of a step that waits for several. It changes if any of theirs does. */
export const join = (trails: Trail[]): Trail => ({
  after: one(trails.map(({ after }) => after)),
  changes: one(trails.map(({ changes }) => changes)),
});
