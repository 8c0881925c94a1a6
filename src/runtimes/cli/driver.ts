import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { prompt } from '../../language/prompts.ts';
import type { Hold } from '../../models/job-budget.ts';
import { backoff, pause, whilePaused } from '../api/backoff.ts';
import { argvOf, exitReason, wholePrompt } from '../command.ts';
import type { AgentJob, Answer, Host, Runtime } from '../types.ts';
import { pricesFor } from './meter.ts';
import { follow, recordReader } from './records.ts';
import { sessionId, sessionName, type Turn, taskOf } from './task.ts';
import type { Cli, Task } from './types.ts';
import { type Failure, OVER_BUDGET, unpriced, Watch } from './watch.ts';

const LINGER_MS = 5000;
const RETRIES = 6;

/** Runs the CLI once. Gives its failure, if it had one. */
async function launch(cli: Cli, task: Task, watch: Watch): Promise<Failure | undefined> {
  const { agent, host, text } = task;
  const name = agent.runtime as string;
  const { args, env, stdin, onEvent, log, onExit } = cli.start(task, watch);
  let lingering: NodeJS.Timeout | undefined;
  const read = recordReader((event) => {
    onEvent(event);
    if (watch.done) lingering ??= setTimeout(() => watch.ending.abort(), cli.linger ?? LINGER_MS);
    else lingering = void clearTimeout(lingering);
  });
  const endLog = log && follow(log);
  const exit = await host.spawn({
    ...cli.access(host.env),
    argv: argvOf({ ...agent, command: agent.command ?? [name], args }),
    env,
    // A CLI takes a leading slash for one of its own commands.
    stdin: stdin ?? text.replace(/^\//, ' /'),
    onStdout: read,
    signal: watch.ending.signal,
  });
  read('\n');
  clearTimeout(lingering);
  endLog?.();
  const ended = watch.ending.signal.aborted;
  onExit?.(exit);
  for (const tool of watch.called) if (task.withheld.includes(tool)) watch.denied.add(tool);
  await watch.meter.close();

  if (watch.halted ?? watch.error) return watch.halted ?? watch.error;
  if (exit.error || (exit.code !== 0 && !ended)) return { status: 'failed', reason: exitReason(name, exit) };
  if (watch.done && typeof watch.text === 'string' && watch.text.trim()) return undefined;
  return { status: 'failed', reason: `${name} ended without an answer` };
}

/** Starts the CLI until it answers or fails for good. */
async function converse(cli: Cli, job: AgentJob, host: Host, hold: Hold): Promise<Answer> {
  const { runtime, maxTurns } = job.agent;
  const fresh: Turn = { text: cli.takesInstructions ? job.prompt : wholePrompt(job), turns: maxTurns };
  const session = sessionId(job, host);
  let turn = session && job.followUp ? { text: job.followUp.prompt, session, turns: maxTurns } : fresh;
  const provider = { provider: runtime, baseUrl: '' };
  const denied: string[] = [];

  for (let retries = 0; ; ) {
    await whilePaused(provider, host.signal);
    const watch = new Watch(job, host, cli.login, hold);
    const dir = mkdtempSync(join(host.tempDir(), `${runtime}-`));
    const outcome = launch(cli, taskOf(cli, job, host, turn, hold, dir), watch);
    const { again, ...failure } = (await outcome.finally(() => rmSync(dir, { recursive: true, force: true }))) ?? {};
    const lost = watch.settle();
    if (lost) hold.close({ lost });
    denied.push(...watch.denied);

    const result = {
      text: typeof watch.text === 'string' ? watch.text : '',
      conversation: sessionName(watch.session, host),
    };
    if (!('reason' in failure)) return { ...result, status: 'succeeded', denied };
    const final = { ...result, ...(failure as Failure) };
    if (lost || host.signal.aborted || watch.halted || final.fatal) return final;

    if (again === 'capped') {
      if (!watch.worked || !(hold.topUp() || hold.amount.usd > 0)) return { ...result, ...OVER_BUDGET };
    } else if (again === 'throttled' && retries++ < RETRIES) {
      if (pause(provider, backoff(retries + 1))) host.warn(`${final.reason}; trying again`);
    } else if (session && turn.session === session && !watch.worked && !again) {
      // The session is gone.
      turn = fresh;
    } else return final;
    if (watch.worked && watch.session) {
      turn = { text: prompt('continue'), session: watch.session, turns: Math.max(1, turn.turns - watch.turns) };
    }
  }
}

/** Makes a runtime of a CLI. */
export const drive =
  (cli: Cli): Runtime =>
  async (job, host) => {
    const { runtime, model } = job.agent;
    // An alias, which has no version in it, is priced once the CLI says what it stands for.
    if (host.budget.needsPrice && !cli.reportsCost && /\d/.test(model ?? '') && !(await pricesFor(job, model))) {
      return { text: '', ...unpriced(runtime, model) };
    }
    const allowance = await host.budget.holdShare();
    if ('reason' in allowance) return { status: 'over-budget', text: '', reason: allowance.reason };
    await host.enter();
    const answer = await converse(cli, job, host, allowance.hold);
    allowance.hold.close();
    return answer;
  };
