import { createHash } from 'node:crypto';
import type { Node, Plan } from '../plan/types.ts';
import type { Context, Done, Trail } from './types.ts';

/** Fields of steps, agents and plans that cannot change what a finished step did, so editing them repeats nothing. */
const INCIDENTAL = new Set(
  'at written files description timeout budget limits retries maxRounds maxTurns concurrency parallel cache isolate onConflict'.split(
    ' ',
  ),
);

function essentials(this: object, key: string, value: unknown): unknown {
  const ours = 'allowFailure' in this || 'written' in this || 'readsChanges' in this;
  return ours && INCIDENTAL.has(key) ? undefined : value;
}

export const hash = (...values: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(values, essentials)).digest('base64url').slice(0, 22);

const definitions = new WeakMap<Node, string>();

/** A hash of a step as written, with the partials that it uses. */
export function definition(node: Node, { partials }: Plan): string {
  let known = definitions.get(node);
  if (known === undefined) {
    const texts = new Set([JSON.stringify(node, essentials)]);
    for (const text of texts) {
      for (const [, name = ''] of text.matchAll(/\{\{~?#?>[\s\\"']*([^\s\\"'}~]+)/g)) texts.add(partials[name] ?? '');
    }
    known = hash(...texts);
    definitions.set(node, known);
  }
  return known;
}

const givens = new WeakMap<object, string>();

/** A step is reused on resume if its path and this key are the same. The trail stands for the steps before it. */
export function stepKey(node: Node, { plan, vars, env, trail, feedback, attempt }: Context): string {
  const given = givens.get(vars.inputs) ?? hash(vars.task, vars.inputs);
  givens.set(vars.inputs, given);
  return hash(definition(node, plan), given, vars.item, env, trail.seq, feedback?.text, attempt);
}

/** The trail that a step leaves. */
export const extend = (trail: Trail, done: Done, { run }: Context): Trail => ({
  seq: done.seq ?? trail.seq,
  changes: run.cache && done.diff ? hash(trail.changes, done.diff) : trail.changes,
});

export function join(trails: Trail[]): Trail {
  const changes = [...new Set(trails.map((trail) => trail.changes))];
  return {
    seq: trails.reduce((latest, trail) => Math.max(latest, trail.seq), 0),
    changes: changes.length > 1 ? hash(changes) : (changes[0] ?? ''),
  };
}
