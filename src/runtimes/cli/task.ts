/** What a job means for one start of a CLI, and small helpers for turning that into arguments. */
import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expandEnv } from '../../language/handlebars.ts';
import type { Hold } from '../../models/job-budget.ts';
import type { Agent, McpServer } from '../../plan/types.ts';
import type { AgentJob, Host } from '../types.ts';
import type { Cli, Task } from './types.ts';

export const inHome = (env: Host['env'], ...parts: string[]): string => join(env.HOME || homedir(), ...parts);

/** `[name, value]`, or nothing if there is no value. */
export const flag = (name: string, value: string | false | undefined): string[] => (value ? [name, value] : []);

export const mapValues = <A, B>(object: Record<string, A>, map: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value)]));

export const mcpServers = ({ mcp }: Agent, { env }: Host): Record<string, McpServer> =>
  JSON.parse(JSON.stringify(mcp), (_, value) => (typeof value === 'string' ? expandEnv(value, env) : value));

/** Servers as Claude Code and Gemini CLI write them. */
export const typed = (servers: Record<string, McpServer>): object =>
  mapValues(servers, (server) => ('url' in server ? { type: 'http', ...server } : server));

/** Whether an agent may use one of the tools that a team file names. */
export function mayUse({ tools, readonly }: Agent, tool: string, safeShell: boolean): boolean {
  if (tools && !tools.includes(tool)) return false;
  return !readonly || (tool === 'bash' ? safeShell : tool !== 'write' && tool !== 'edit');
}

/** A session remembers its folder, and some CLIs go back there. So it is continued only in that folder. */
export const sessionName = (id: unknown, { folders }: Host): string | undefined =>
  typeof id === 'string' ? `${id} ${folders.cwd}` : undefined;

export function sessionId({ followUp }: AgentJob, host: Host): string | undefined {
  const id = followUp?.conversation.split(' ')[0];
  return sessionName(id, host) === followUp?.conversation ? id : undefined;
}

export type Turn = Pick<Task, 'text' | 'session' | 'turns'>;

export function taskOf(cli: Cli, { agent }: AgentJob, host: Host, turn: Turn, hold: Hold, dir: string): Task {
  const safeShell = host.sandboxed || Boolean(cli.ownSandbox);
  const permitted = Object.entries(cli.tools).filter(([tool]) => mayUse(agent, tool, safeShell));
  const allowed = [...new Set(permitted.flatMap(([, names]) => names))];
  return {
    ...turn,
    agent,
    host,
    dir,
    limited: agent.readonly || agent.tools !== undefined,
    allowed,
    withheld: [...new Set(Object.values(cli.tools).flat())].filter((name) => !allowed.includes(name)),
    mcp: mcpServers(agent, host),
    usd: hold.amount.usd,
    root: host.folders.root === host.folders.cwd ? undefined : host.folders.root,
    file(name, text) {
      writeFileSync(join(dir, name), text, { mode: 0o600 });
      return join(dir, name);
    },
  };
}
