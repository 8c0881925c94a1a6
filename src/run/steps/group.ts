import type { Outcome } from '../../journal/events.ts';
import type { GroupNode } from '../../plan/types.ts';
import { allowed, endedBy, isOrdinaryFailure, worst } from '../outcome.ts';
import { runGraph } from '../scheduler.ts';
import type { Done, Handler } from '../types.ts';

/** How members that ran side by side end as a whole. Their outputs keep their places, failed or not. */
export function verdict(outcomes: Done[], names: string[], minSuccess?: number): Done {
  const output = outcomes.map((done) => done.output ?? null);
  const members = outcomes.map((done, index) => ({ ...done, name: names[index] as string }));
  const failures = members.filter(({ status, tolerated }) => status === 'failed' && (minSuccess || !tolerated));
  // A member that was rejected, or waits for a person, has not crashed, and must not turn its verdict into a failure.
  const succeeded = outcomes.filter(({ status }) => ['succeeded', 'rejected', 'paused'].includes(status)).length;
  const enough = minSuccess === undefined ? !outcomes.some(isOrdinaryFailure) : succeeded >= minSuccess;
  const grave = worst(
    members.map((member) => (isOrdinaryFailure(member) ? { ...member, ...allowed(member) } : member)),
  );
  if (grave && (enough || worst<Outcome>([grave, { status: 'failed' }]) === grave))
    return { ...endedBy(grave.name, grave), output };
  if (enough) return { status: 'succeeded', output };

  const listed =
    failures
      .slice(0, 10)
      .map(({ name }) => name)
      .join(', ') + (failures.length > 10 ? ', …' : '');
  const reasons = [
    minSuccess && `${succeeded} succeeded, fewer than ${minSuccess}`,
    failures.length === 1 && `${listed}: ${failures[0]?.reason}`,
    failures.length > 1 && `${failures.length} of ${outcomes.length} failed: ${listed}`,
  ];
  return { status: 'failed', output, reason: reasons.filter(Boolean).join('; ') };
}

export const chain: Handler<GroupNode> = async (node, context) => (await runGraph(node.steps, context)).whole;

export const batch: Handler<GroupNode> = async (node, context) => {
  const { outcomes, whole } = await runGraph(node.steps, context);
  const decided = verdict(
    outcomes,
    node.steps.map((step) => step.id),
    node.minSuccess,
  );
  if (context.signal.aborted && whole.status !== 'succeeded') return { ...whole, output: decided.output };
  return { ...whole, reason: undefined, fatal: undefined, exitCode: undefined, stderr: undefined, ...decided };
};
