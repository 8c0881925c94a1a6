import type { Node } from '../../plan/types.ts';
import { walk } from '../../plan/walk.ts';
import { extend, stepKey } from '../keys.ts';
import { failed, isOrdinaryFailure, passes, seen, together } from '../outcome.ts';
import { interruption } from '../signals.ts';
import type { Context, Done, Handler, Modifier } from '../types.ts';
import { inWorktree } from '../worktrees.ts';
import { env } from './env.ts';
import { isTrueOf } from './fail-if.ts';
import { land } from './land.ts';
import { partOf, record } from './record.ts';

/** A failed round ends the loop, unless the loop polls a script or its condition asks how a step ended. */
const expectsFailure = ({ kind, until = '' }: Node): boolean => kind === 'run' || /\.(ok|exitCode)\b/.test(until);

/** A resumed loop that had used up its rounds gets as many again. */
async function loop(node: Node, outer: Context, next: Handler): Promise<Done> {
  // The rounds of an isolated loop share its worktree, unless one may leave changes that must not land.
  const apart = node.bestOf || (node.kind === 'agent' && (node.agent.scope || node.agent.readonly));
  const isolate = apart ? node.isolate : undefined;
  // A round is the same whatever ends the loop, so editing that repeats none.
  const body = { ...node, isolate, until: undefined, failIf: undefined, failMessage: undefined };
  // A failed round that the loop goes on from is finished, so a resume repeats neither it nor the rounds after it.
  const runRound = record(async (_, context) => {
    const done = await next(body, context);
    const expected = isOrdinaryFailure(done) && !done.beneath && !context.signal.aborted && expectsFailure(node);
    return expected && !isTrueOf('until', node, done, context) ? { ...done, tolerated: true } : done;
  });
  const used = outer.run.history
    .all('step.end', outer.info.path, stepKey(node, outer))
    .findLast((past) => past.outcome.exhausted);
  const most = (used?.outcome.exhausted ?? 0) + node.maxRounds;
  const firstAgent = [...walk([node])].find((step) => step.kind === 'agent');
  const rounds: Done[] = [];
  const end = async (done: Done): Promise<Done> => ({
    ...done,
    ...(await together(rounds, outer)),
    tolerated: undefined,
    unlanded: undefined,
  });

  for (let context = outer, round = 1; ; round++) {
    const done = await runRound(body, partOf(context, `#${round}`));
    rounds.push(done);
    if (!passes(done)) return end(done);
    if (outer.signal.aborted) return end({ ...done, ...interruption(outer.signal) });
    if (isTrueOf('until', node, done, context)) return end(done);
    if (round >= most) {
      return end({ ...failed(`\`${node.until}\` is still false after ${round} rounds`, done), exhausted: round });
    }
    const view = seen(done);
    const last = (id: string) => done.inner?.[id] ?? (id === node.id ? view : undefined);
    context = {
      ...context,
      vars: { ...context.vars, round: round + 1, last },
      trail: extend(context.trail, done, context),
      recap: firstAgent && { to: firstAgent.id, seen: view },
      feedback: undefined,
    };
  }
}

/** `until`: repeats the step until true. An isolated loop lands once, at its end. */
export const until: Modifier = (next) => (node, outer) => {
  if (node.until === undefined) return next(node, outer);
  const first = { ...outer, vars: { ...outer.vars, round: 1, last: () => undefined } };
  if (!node.isolate || !outer.workspace.checkout) return loop(node, first, next);
  // The other step that `land` may ask for is the agent that resolves a conflict.
  const apart: Handler = (step, context) =>
    inWorktree(context, (inner) =>
      step === node ? loop(node, { ...inner, env: outer.env }, next) : next(step, inner),
    );
  return env(land(apart))(node, first);
};
