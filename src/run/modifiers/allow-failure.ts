import { allowed, isOrdinaryFailure } from '../outcome.ts';
import type { Modifier } from '../types.ts';

/** `allowFailure`: the run goes on after a failure, but after nothing worse. */
export const allowFailure: Modifier = (next) => async (node, context) => {
  const done = await next(node, context);
  return node.allowFailure && isOrdinaryFailure(done) && !context.signal.aborted ? allowed(done) : done;
};
