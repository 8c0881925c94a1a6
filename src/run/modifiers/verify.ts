import { prompt } from '../../language/prompts.ts';
import { runJob } from '../jobs/run.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { withSlot } from './slot.ts';
import { timeout } from './timeout.ts';

/** The end of a long log is what tells why it failed. */
const MOST_SHOWN = 30_000;

export async function runVerify(script: string, outer: Context): Promise<Done> {
  const done = await withSlot(outer, (context) =>
    runJob({ kind: 'script', script, env: context.env }, context, 'verify'),
  );
  if (done.status === 'succeeded' || outer.signal.aborted) return done;
  const log = [done.output, done.stderr].filter(Boolean).join('\n');
  const cut = Math.max(0, log.length - MOST_SHOWN);
  const feedback = prompt('verify-failed', { script, exitCode: done.exitCode, log: log.slice(cut), cut });
  return { ...done, reason: `verify failed: ${done.reason}`, feedback };
}

const timedVerify = timeout((node, context) => runVerify(node.verify as string, context));

/** `verify`: a script that must pass in the step's workspace. */
export const verify: Modifier = (next) => async (node, context) => {
  const done = await next(node, context);
  if (node.verify === undefined || done.status !== 'succeeded') return done;
  const scoped = node.kind === 'agent' && node.agent.scope ? context.workspace.worktree : undefined;
  const before = await scoped?.snapshot();
  const { status, reason, feedback } = await timedVerify(node, context);
  if (status === 'succeeded') return done;
  // What the check itself wrote must not count against the agent's scope on its next try.
  if (scoped && before) await scoped.land({ change: { base: await scoped.snapshot(), tree: before }, record() {} });
  return { ...done, status, reason, feedback };
};
