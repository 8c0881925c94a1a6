import type { Outcome } from '../../journal/events.ts';
import type { Node } from '../../plan/types.ts';
import { stepKey } from '../keys.ts';
import { crashed, passes } from '../outcome.ts';
import { replayChanges } from '../restore.ts';
import type { Context, Done, Modifier } from '../types.ts';

/** A step that holds others may be rejected for one of them while another is unfinished. */
const isFinished = (outcome: Outcome, node: Node): boolean =>
  passes(outcome) || (outcome.status === 'rejected' && !outcome.inner && !node.each && node.kind !== 'team');

/** Journals a step, and on resume takes it from the journal if it has finished and nothing it rests on has changed. */
export const record: Modifier = (next) => async (node, context) => {
  const { run, info } = context;
  const key = stepKey(node, context);
  let done: Done;
  try {
    const past = run.history.all('step.end', info.path, key).at(-1);
    if (past && isFinished(past.outcome, node) && (await replayChanges(past, context))) {
      run.emit({ type: 'step.reuse', path: info.path, of: past.seq });
      return { ...past.outcome, seq: past.seq };
    }
    run.emit({ type: 'step.start', ...info });
    done = await next(node, context);
  } catch (error) {
    done = crashed(error);
  }
  const { seq: _seq, feedback: _feedback, denied: _denied, ...outcome } = done;
  return { ...outcome, seq: run.emit({ type: 'step.end', ...info, key, outcome }) };
};

/** The context of an item (`[x]`), a round (`#2`) or an attempt (`~2`) of a step. */
export const partOf = (context: Context, suffix: string): Context => ({
  ...context,
  info: {
    ...context.info,
    path: context.info.path + suffix,
    id: context.info.id + suffix,
    parent: context.info.path,
    needs: undefined,
    order: undefined,
  },
});
