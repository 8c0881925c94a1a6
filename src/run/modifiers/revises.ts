import { seen, together } from '../outcome.ts';
import type { Modifier, Seen } from '../types.ts';

/** Shows later steps the changes of all an agent's rounds, so that a revision is reviewed whole. */
export const revises: Modifier = (next) => async (node, context) => {
  const done = await next(node, context);
  const before: Seen | undefined = context.vars.last(node.id);
  if (node.kind !== 'agent' || !node.revises || !before) return done;
  return { ...done, inner: { [node.id]: seen({ ...done, ...(await together([before, done], context)) }) } };
};
