import { definition, hash } from '../keys.ts';
import { agentJob } from '../steps/agent.ts';
import { scriptJob } from '../steps/script.ts';
import type { Modifier } from '../types.ts';

/** `cache`: reuses a leaf's output and changes from another run. On a step that holds others it applies to them. */
export const cache: Modifier = (next) => async (node, outer) => {
  const wanted = !outer.attempt?.startsWith('conflict') && (node.cache ?? outer.cache);
  const context = wanted === outer.cache ? outer : { ...outer, cache: wanted };
  const store = context.run.cache;
  const { checkout } = context.workspace;
  if (!wanted || !store || !checkout || (node.kind !== 'agent' && node.kind !== 'run')) return next(node, context);

  const job = node.kind === 'agent' ? { ...agentJob(node, context), followUp: undefined } : scriptJob(node, context);
  const key = hash(definition(node, context.plan).key, job, context.trail.changes, context.vars.round, context.attempt);
  const hit = await store.read(key);
  const fits =
    hit && (!hit.pending || (await checkout.repo.merge(hit.pending, await checkout.snapshot())).conflicts.length === 0);
  if (hit && fits) return { ...hit, cached: true };
  const done = await next(node, context);
  if (done.status === 'succeeded') await store.write(key, done);
  return done;
};
