import { prompt } from '../../language/prompts.ts';
import type { Agent, Node } from '../../plan/types.ts';
import { endedBy, failed, isOrdinaryFailure, seen, worst } from '../outcome.ts';
import { childSignal } from '../signals.ts';
import { contextOf, errand, taskOf } from '../steps/agent.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { keep } from '../worktrees.ts';
import { partOf, record } from './record.ts';

/** Gives the attempt that the judge picks, or why it could not. */
async function askJudge(judge: Agent, node: Node, passed: Done[], context: Context): Promise<[Done?, Done?]> {
  const attempts = passed.map((done, index) => contextOf(`${index + 1}`, seen(done)));
  const task = node.kind === 'agent' ? taskOf(node, context) : context.vars.task;
  const choice = { type: 'integer', minimum: 1, maximum: passed.length };
  const output = { type: 'object', required: ['attempt'], properties: { attempt: choice, reason: { type: 'string' } } };
  const step = { ...errand({ ...judge, readonly: true }, prompt('judge', { task, attempts })), output };
  const inner = partOf({ ...context, role: 'judge', feedback: undefined }, '~judge');
  const done = await context.run.step(step, {
    ...inner,
    info: { ...inner.info, kind: 'agent', agent: judge.name, findings: undefined },
  });
  if (done.status !== 'succeeded') return [undefined, endedBy('the judge', done)];
  return [passed[(done.output as { attempt: number }).attempt - 1]];
}

/** `bestOf`: several isolated attempts at once, of which one goes on to land and the rest are kept. */
export const bestOf: Modifier = (next) => {
  const runAttempt = record(next);
  return async (node, context) => {
    if (!node.bestOf) return next(node, context);
    const { signal, abort, close } = childSignal(context.signal);
    const parts = Array.from({ length: node.bestOf }, (_, index) => partOf({ ...context, signal }, `~${index + 1}`));
    let winner: Done | undefined;
    const outcomes = await Promise.all(
      parts.map(async (part) => {
        const done = await runAttempt(node, part);
        if (done.status === 'succeeded' && !node.judge) {
          winner ??= done;
          abort({ status: 'stopped', reason: 'another attempt passed first' });
        }
        return done;
      }),
    );
    close();

    const passed = outcomes.filter((done) => done.status === 'succeeded');
    let problem: Done | undefined;
    if (node.judge)
      [winner, problem] = passed.length > 1 ? await askJudge(node.judge, node, passed, context) : [passed[0]];
    await Promise.all(outcomes.map((done, index) => done !== winner && keep(done, parts[index] as Context)));
    if (winner) return winner;
    const bad = problem ?? (worst(outcomes) as Done);
    const { status, reason, fatal, output } = bad;
    return !problem && isOrdinaryFailure(bad)
      ? failed(`none of ${node.bestOf} attempts passed: ${reason}`)
      : { status, reason, fatal, output };
  };
};
