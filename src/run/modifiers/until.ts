import { walk } from '../../plan/walk.ts';
import { extend, stepKey } from '../keys.ts';
import { failed, isOrdinaryFailure, seen, together } from '../outcome.ts';
import { interruption } from '../signals.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { isTrueOf } from './fail-if.ts';
import { partOf, record } from './record.ts';

/** `until`: repeats the step until true. A resumed loop that had used up its rounds gets as many again. */
export const until: Modifier = (next) => {
  const runRound = record(next);
  return async (node, outer) => {
    if (node.until === undefined) return next(node, outer);
    const used = outer.run.history
      .all('step.end', outer.info.path, stepKey(node, outer))
      .findLast((past) => past.outcome.exhausted);
    const most = (used?.outcome.exhausted ?? 0) + node.maxRounds;
    const firstAgent = [...walk([node])].find((step) => step.kind === 'agent');
    const rounds: Done[] = [];
    const end = async (done: Done): Promise<Done> => ({ ...done, ...(await together(rounds, outer)) });

    let context: Context = { ...outer, vars: { ...outer.vars, round: 1, last: () => undefined } };
    for (let round = 1; ; round++) {
      const done = await runRound(node, partOf(context, `#${round}`));
      rounds.push(done);
      // A lone script may fail and be tried again, as in `until: self.ok`. Any other failure ends the loop.
      const polling = node.kind === 'run' && isOrdinaryFailure(done);
      if (done.status !== 'succeeded' && !polling) return end(done);
      if (outer.signal.aborted) return end({ ...done, ...interruption(outer.signal) });
      if (isTrueOf('until', node.until, done, context)) return end(done);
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
  };
};
