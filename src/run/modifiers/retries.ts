import { isOrdinaryFailure } from '../outcome.ts';
import type { Modifier } from '../types.ts';

/** `retries`: tries again in the same place. After a failed check the agent is shown why. */
export const retries: Modifier = (next) => async (node, context) => {
  let done = await next(node, context);
  for (let retry = 1; retry <= node.retries; retry++) {
    if (!isOrdinaryFailure(done) || done.beneath || context.signal.aborted) break;
    const message = `${done.reason}; retry ${retry} of ${node.retries}`;
    context.run.note('info', message, context.info.path);
    const feedback = done.feedback
      ? { text: done.feedback, answer: done.output, session: done.session }
      : context.feedback;
    done = await next(node, { ...context, feedback, attempt: `${context.attempt ?? ''} retry ${retry}` });
  }
  return done;
};
