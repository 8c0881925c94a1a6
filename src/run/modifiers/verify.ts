import { prompt } from '../../language/prompts.ts';
import { listed } from '../../policy/scope.ts';
import { runJob } from '../jobs/run.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { withSlot } from './slot.ts';
import { timeout } from './timeout.ts';

/** The end of a long log is what tells why it failed. */
const MOST_SHOWN = 30_000;

export async function runVerify(script: string, outer: Context): Promise<Done> {
  const check = (context: Context) => runJob({ kind: 'script', script, env: context.env }, context, 'verify');
  // Work that is nearly done goes before new work, since all landings wait for this one.
  const done = await withSlot(outer, check, true);
  if (done.status === 'succeeded' || outer.signal.aborted) return done;
  const log = [done.output, done.stderr].filter(Boolean).join('\n');
  const cut = Math.max(0, log.length - MOST_SHOWN);
  const feedback = prompt('verify-failed', { script, exitCode: done.exitCode, log: log.slice(cut), cut });
  return { ...done, reason: `verify failed: ${done.reason}`, feedback };
}

const timedVerify = timeout((node, context) => runVerify(node.verify as string, context));

/** `verify`: a script that must pass in the step's workspace. The tree that it was given is the one that lands. */
export const verify: Modifier = (next) => async (node, context) => {
  const done = await next(node, context);
  if (node.verify === undefined || done.status !== 'succeeded') return done;
  const own = node.isolate ? context.workspace.worktree : undefined;
  const before = await own?.snapshot();
  const { status, reason, feedback } = await timedVerify(node, context);
  const undone = own && before ? await own.restore(before) : [];
  if (undone.length > 0) {
    const message = `verify changed ${listed(undone)}, which was undone; to keep such edits, make them in a step`;
    context.run.note('warning', message, context.info.path);
  }
  return status === 'succeeded' ? done : { ...done, status, reason, feedback };
};
