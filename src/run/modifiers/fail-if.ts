import type { Node } from '../../plan/types.ts';
import { crashed, seen } from '../outcome.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { isTrue } from './condition.ts';

/** An expression about a step that has just ended, which sees `self` and the steps inside it. */
export function isTrueOf(key: 'until' | 'failIf', node: Node, done: Done, { vars }: Context): boolean {
  const self = seen(done);
  const steps = (id: string) => done.inner?.[id] ?? (id === node.id ? self : vars.steps(id));
  return isTrue(key, node[key] as string, { ...vars, self, steps });
}

/** `failIf`: rejects the run when true of a step that succeeded. */
export const failIf: Modifier = (next) => async (node, context) => {
  const done = await next(node, context);
  if (node.failIf === undefined || done.status !== 'succeeded') return done;
  try {
    if (!isTrueOf('failIf', node, done, context)) return done;
    return { ...done, status: 'rejected', reason: node.failMessage ?? `\`${node.failIf}\` is true` };
  } catch (error) {
    return { ...done, ...crashed(error) };
  }
};
