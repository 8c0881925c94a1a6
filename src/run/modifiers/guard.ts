import { relative } from 'node:path';
import { prompt } from '../../language/prompts.ts';
import { scopeViolation } from '../../policy/scope.ts';
import { touchedSince } from '../glob.ts';
import { describe, failed } from '../outcome.ts';
import { scopeOf } from '../steps/agent.ts';
import type { Modifier } from '../types.ts';

/** Holds a writing agent's answer against what it changed: nothing outside its `scope`, and not nothing if denied. */
export const guard: Modifier = (next) => async (node, context) => {
  const started = Date.now();
  const done = await next(node, context);
  if (node.kind !== 'agent' || node.agent.readonly || done.status !== 'succeeded') return done;
  const scope = context.mode === 'admin' ? undefined : scopeOf(node, context);
  const denied = done.denied?.length ? `it was denied ${[...new Set(done.denied)].join(', ')}` : undefined;
  if (!scope && !denied) return done;

  const { base, workspace } = context;
  const { checkout } = workspace;
  const { files = [] } =
    base && checkout
      ? await describe({ base, tree: await checkout.snapshot() }, context)
      : { files: await touchedSince(started, workspace) };
  if (denied && files.length === 0) return failed(`${denied}, and changed nothing`, done);
  const violation = scope && (await scopeViolation(files, scope, relative(workspace.root, workspace.cwd)));
  return violation ? { ...failed(violation, done), feedback: prompt('out-of-scope', { violation }) } : done;
};
