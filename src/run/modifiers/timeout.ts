import { showDuration } from '../clock.ts';
import { failed } from '../outcome.ts';
import { childSignal } from '../signals.ts';
import type { Context, Done, Modifier } from '../types.ts';

const AGENT_TIMEOUT = 30 * 60_000;

/** Ends `work` with `outcome` after `ms`. */
export async function withDeadline(
  ms: number,
  outcome: Done,
  context: Context,
  work: (context: Context) => Promise<Done>,
): Promise<Done> {
  const { signal, abort, close } = childSignal(context.signal);
  const cancel = context.run.clock.after(ms, () => abort(outcome));
  try {
    return await work({ ...context, signal });
  } finally {
    cancel();
    close();
  }
}

/** `timeout`, for each try. A leaf's time starts once it has a slot. */
export const timeout: Modifier = (next) => (node, context) => {
  const ms = node.timeout ?? (node.kind === 'agent' ? (node.agent.timeout ?? AGENT_TIMEOUT) : undefined);
  if (ms === undefined) return next(node, context);
  return withDeadline(ms, failed(`timed out after ${showDuration(ms)}`), context, (inner) => next(node, inner));
};
