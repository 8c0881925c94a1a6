import { resolve } from 'node:path';
import { parseMode } from '../admission/mode.ts';
import { UserError } from '../errors.ts';
import { resultOf } from '../journal/result.ts';
import { type Flags, type Request, startRun } from '../run/index.ts';
import { branch } from '../run/signals.ts';
import type { Decision, Question } from '../run/types.ts';
import type * as Api from './api.js';

type Options = NonNullable<Parameters<Api.Team['run']>[1]>;

export class RunError extends Error implements Api.RunError {
  override name = 'RunError';

  constructor(readonly result: Api.RunResult) {
    super(`${result.team} ${result.status}: ${result.reason}`);
  }
}

function flagsOf({ mode, budget, concurrency, runtime, model, isolate, branch, cache, script }: Options): Flags {
  if (budget !== undefined && !(Number.isFinite(budget) && budget >= 0))
    throw new UserError('`budget` must be an amount in USD');
  if (concurrency !== undefined && !(Number.isInteger(concurrency) && concurrency > 0))
    throw new UserError('`concurrency` must be a whole number from 1');
  return { mode: mode && parseMode(mode), budget, concurrency, runtime, model, isolate, branch, cache, script };
}

/** The caller may never answer, so a stop does not wait for it. */
async function ask(
  { path, message, subject, signal }: Question,
  { onApprove }: Options,
): Promise<Decision | undefined> {
  if (!onApprove || signal.aborted) return undefined;
  const stopped = new Promise<undefined>((done) => signal.addEventListener('abort', () => done(undefined)));
  const answer = await Promise.race([stopped, onApprove({ path, message, subject })]);
  if (answer === undefined || ['approve', 'reject', 'revise'].includes(answer?.decision)) return answer;
  throw new UserError("`onApprove` must give { decision: 'approve' | 'reject' | 'revise' }, or nothing");
}

export async function run({ team, task, cwd, flags }: Request, options: Options = {}): Promise<Api.RunResult> {
  const { env, inputs, onEvent, persist = false } = options;
  if (task !== undefined && typeof task !== 'string') throw new UserError('the task must be text');
  const request = { team, task, inputs, cwd: resolve(options.cwd ?? cwd), flags: { ...flagsOf(options), ...flags } };
  const ending = branch(options.signal);
  const thrown: unknown[] = [];
  const state = await startRun(request, {
    env,
    persist,
    signal: ending.signal,
    ask: (question) => ask(question, options),
    onJournal: (journal) =>
      journal.onEntry((entry) => {
        try {
          onEvent?.({ ...entry });
        } catch (error) {
          thrown.push(error);
          ending.abort({ status: 'stopped', reason: '`onEvent` threw' });
        }
      }),
  }).finally(ending.close);
  if (thrown.length) throw thrown[0];
  const result = resultOf(state);
  if (result.status !== 'succeeded') throw new RunError(result);
  return result;
}
