import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expandEnv } from '../../language/handlebars.ts';
import { prompt } from '../../language/prompts.ts';
import type { Agent, McpServer } from '../../plan/types.ts';
import { backoff, pause, whilePaused } from '../api/backoff.ts';
import { argvOf, exitReason, wholePrompt } from '../command.ts';
import type { AgentJob, Answer, Hold, Host, Runtime } from '../types.ts';
import { pricesFor } from './meter.ts';
import { follow, recordReader } from './records.ts';
import type { Cli, Task } from './types.ts';
import { type Failure, OVER_BUDGET, unpriced, Watch } from './watch.ts';

const LINGER_MS = 5000;
const RETRIES = 6;

export const inHome = (env: Host['env'], ...parts: string[]): string => join(env.HOME || homedir(), ...parts);

/** `[name, value]`, or nothing if there is no value. */
export const flag = (name: string, value: string | false | undefined): string[] => (value ? [name, value] : []);

export const mapValues = <A, B>(object: Record<string, A>, map: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value)]));

export const mcpServers = ({ mcp }: Agent, { env }: Host): Record<string, McpServer> =>
  JSON.parse(JSON.stringify(mcp), (_, value) => (typeof value === 'string' ? expandEnv(value, env) : value));

/** Whether an agent may use one of the tools that a team file names. */
export function mayUse({ tools, readonly }: Agent, tool: string, safeShell: boolean): boolean {
  if (tools && !tools.includes(tool)) return false;
  return !readonly || (tool === 'bash' ? safeShell : tool !== 'write' && tool !== 'edit');
}

/** A session remembers its folder, and some CLIs go back there. So it is continued only in that folder. */
export const sessionName = (id: unknown, { place }: Host): string | undefined =>
  typeof id === 'string' ? `${id} ${place.cwd}` : undefined;

export function sessionId({ followUp }: AgentJob, host: Host): string | undefined {
  const id = followUp?.session.split(' ')[0];
  return sessionName(id, host) === followUp?.session ? id : undefined;
}

interface Turn {
  text: string;
  session?: string;
  turns: number;
}

function taskOf(cli: Cli, { agent }: AgentJob, host: Host, { session, turns }: Turn, hold: Hold, dir: string): Task {
  const safeShell = host.sandboxed || Boolean(cli.ownSandbox);
  const permitted = Object.entries(cli.tools).filter(([tool]) => mayUse(agent, tool, safeShell));
  const allowed = [...new Set(permitted.flatMap(([, names]) => names))];
  return {
    agent,
    host,
    session,
    turns,
    limited: agent.readonly || agent.tools !== undefined,
    allowed,
    withheld: [...new Set(Object.values(cli.tools).flat())].filter((name) => !allowed.includes(name)),
    mcp: mcpServers(agent, host),
    usd: hold.amount.usd,
    root: host.place.root === host.place.cwd ? undefined : host.place.root,
    file(name, text) {
      writeFileSync(join(dir, name), text, { mode: 0o600 });
      return join(dir, name);
    },
  };
}

/** Runs the CLI once. Gives its failure, if it had one. */
async function launch(cli: Cli, task: Task, text: string, watch: Watch): Promise<Failure | undefined> {
  const { agent, host } = task;
  const name = agent.runtime as string;
  const { args, env, onEvent, log, onExit } = cli.start(task, watch);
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
    stdin: text.replace(/^\//, ' /'),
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
    const outcome = launch(cli, taskOf(cli, job, host, turn, hold, dir), turn.text, watch);
    const { again, ...failure } = (await outcome.finally(() => rmSync(dir, { recursive: true, force: true }))) ?? {};
    const lost = watch.settle();
    if (lost) hold.close({ lost });
    denied.push(...watch.denied);

    const result = {
      text: typeof watch.text === 'string' ? watch.text : '',
      session: sessionName(watch.session, host),
    };
    if (!('reason' in failure)) return { ...result, status: 'succeeded', denied };
    const final = { ...result, ...(failure as Failure) };
    if (lost || host.signal.aborted || watch.halted || final.fatal) return final;

    if (again === 'capped') {
      if (!watch.worked || !(hold.topUp() || hold.amount.usd > 0)) return { ...result, ...OVER_BUDGET };
    } else if (again === 'throttled' && retries++ < RETRIES) {
      if (pause(provider, backoff(retries + 1))) host.warn(`${final.reason}; trying again`);
    } else if (turn.session && !watch.worked && !again && turn.session === session) {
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
    if (host.purse.needsPrice && !cli.reportsCost && /\d/.test(model ?? '') && !(await pricesFor(job, model))) {
      return { text: '', ...unpriced(runtime, model) };
    }
    const allowance = await host.purse.allowance();
    if ('reason' in allowance) return { status: 'over-budget', text: '', reason: allowance.reason };
    await host.enter();
    const answer = await converse(cli, job, host, allowance.hold);
    allowance.hold.close();
    return answer;
  };
