import which from 'which';
import { UserError } from '../core/errors.ts';
import { defaultModel, findEndpoint, PROVIDERS, splitModel } from '../models/providers.ts';
import type { Agent, Plan, Provider } from '../plan/types.ts';
import { agentsOf } from '../plan/walk.ts';
import { type Diagnostic, InvalidTeam } from '../team/diagnostics.ts';
import { RUNTIME_FIELDS, runtimes } from './index.ts';

type Providers = Record<string, Provider>;

export const CLIS = Object.keys(runtimes).filter((name) => runtimes[name]?.cli);
const WRITING_TOOLS = ['write', 'edit', 'bash'];
/** A `.claude/agents` file asks for models by these names. */
const CLAUDE_MODEL = /^(sonnet|opus|haiku|fable)\b|^claude-/;

const programs = new Map<string, string | null>();

/**
 * Finds where a program is installed. The answer is remembered for one turn of the event loop, in which a whole plan is
 * looked up.
 */
export function findProgram(name: string, { PATH = '' }: NodeJS.ProcessEnv): string | undefined {
  const key = `${name}\0${PATH}`;
  if (programs.size === 0) setImmediate(() => programs.clear()).unref();
  if (!programs.has(key)) programs.set(key, PATH ? which.sync(name, { path: PATH, nothrow: true }) : null);
  return programs.get(key) ?? undefined;
}

export const installCommand = (cli: string): string => `npm install -g ${runtimes[cli]?.cli}`;

/** Gives the runtime that an agent's own fields settle, on any machine. */
const impliedRuntime = ({ runtime, command, model }: Agent, providers: Providers): string | undefined =>
  runtime ?? (command ? 'command' : splitModel(model, providers) && 'api');

/** Lists what the user wrote that `runtime` cannot do. */
function problemsOf(agent: Agent, runtime: string | undefined, providers: Providers): Diagnostic[] {
  const problems: Diagnostic[] = [];
  const report = (field: string, message: string): void => {
    const at = agent.written[field] ?? agent.written.runtime ?? { file: 'the team', line: 0, column: 0 };
    problems.push({ ...at, message: `agent ${agent.name}: ${message}` });
  };
  const { model } = agent;
  const needsProvider = runtime === 'api' ? agent.written.model : !runtime && model?.includes('/');
  if (model && needsProvider && !splitModel(model, providers)) {
    const known = Object.keys({ ...PROVIDERS, ...providers }).join(', ');
    const other = runtime ? '' : ', or set the `runtime` that knows this model';
    report('model', `model "${model}" names no known provider; write PROVIDER/ID with one of ${known}${other}`);
  }
  const info = runtimes[runtime ?? ''];
  if (!info) return problems;
  for (const field of RUNTIME_FIELDS.filter((field) => agent.written[field] && !info.fields.includes(field))) {
    const able = Object.keys(runtimes).filter((name) => runtimes[name]?.fields.includes(field));
    report(field, `the ${runtime} runtime cannot honour \`${field}\`; remove it, or use one of ${able.join(', ')}`);
  }
  if (info.cli && agent.written.tools && agent.tools?.includes('dispatch')) {
    report('tools', `the ${runtime} runtime has no \`dispatch\` tool; remove it, or use the api runtime`);
  }
  if (!info.cli && info.fields.includes('command') && !agent.command?.length) {
    report('runtime', `the ${runtime} runtime needs a \`command\` to start`);
  }
  return problems;
}

/** Throws every mistake in the runtimes and models of a plan's agents that shows without looking at this machine. */
export function checkAgents(plan: Plan): void {
  const problems = [...agentsOf(plan)].flatMap(({ agent, plan: { providers } }) =>
    problemsOf(agent, impliedRuntime(agent, providers), providers),
  );
  if (problems.length) throw new InvalidTeam(problems);
}

/**
 * Gives the first runtime that this machine has. One that can do all that the user wrote comes before one that cannot.
 */
function firstRuntime(agent: Agent, providers: Providers, env: NodeJS.ProcessEnv): string {
  const found = [...CLIS.filter((name) => findProgram(name, env)), ...(defaultModel(env) ? ['api'] : [])];
  const runtime = found.find((name) => problemsOf(agent, name, providers).length === 0) ?? found[0];
  if (runtime) return runtime;
  const keys = Object.values(PROVIDERS).flatMap(({ keyVariables }) => keyVariables.slice(0, 1));
  throw new UserError(
    [
      `agent ${agent.name} has no runtime: no agent CLI is installed, and no API key is set. Do one of these:`,
      ...CLIS.map((name) => `  ${installCommand(name)}, then log in to ${name}`),
      `  set one of ${keys.join(', ')}`,
      '  use a local model: --model ollama/MODEL',
      '  give the agent a `command`',
      '  try the team with no model: --script FILE',
    ].join('\n'),
  );
}

/** Leaves out what a built-in agent or a `.claude/agents` file only prefers and `runtime` cannot give. */
function withoutUnmetPreferences(agent: Agent, runtime: string): Agent & { runtime: string } {
  const { fields = [] } = runtimes[runtime] ?? {};
  const foreign = !agent.written.model && runtime !== 'claude' && CLAUDE_MODEL.test(agent.model ?? '');
  // Where a list of tools cannot be kept to, one with no way to write still keeps the agent from writing.
  const onlyReads = !fields.includes('tools') && agent.tools?.every((tool) => !WRITING_TOOLS.includes(tool));
  return {
    ...agent,
    runtime,
    model: foreign || !fields.includes('model') ? undefined : agent.model,
    readonly: agent.readonly || Boolean(onlyReads),
  };
}

/** Settles an agent's runtime and model on this machine. `chosen` says what was picked, if the agent left it open. */
export function chooseRuntime(
  wanted: Agent,
  providers: Providers,
  env: NodeJS.ProcessEnv,
): { agent: Agent & { runtime: string }; chosen?: string } {
  const implied = impliedRuntime(wanted, providers);
  const runtime = implied ?? firstRuntime(wanted, providers, env);
  const problems = problemsOf(wanted, runtime, providers);
  if (problems.length) throw new InvalidTeam(problems);

  const agent = withoutUnmetPreferences(wanted, runtime);
  if (runtimes[runtime]?.cli && !agent.command && !agent.env.PATH && !findProgram(runtime, env)) {
    throw new UserError(`agent ${agent.name} needs ${runtime}, which is not on PATH: ${installCommand(runtime)}`);
  }
  if (runtime !== 'api') {
    return { agent, chosen: implied ? undefined : `no runtime is set: using ${runtime}, which is installed` };
  }

  const named = agent.model;
  agent.model ??= defaultModel(env);
  // The agent's own `env` may bring a key or an address, whose value is not known until its step runs.
  const later = Object.fromEntries(Object.keys(agent.env).map((name) => [name, 'http://localhost']));
  const endpoint = findEndpoint(agent.model, providers, { ...env, ...later });
  if ('reason' in endpoint) throw new UserError(`agent ${agent.name}: ${endpoint.reason}`);
  return {
    agent,
    chosen: named ? undefined : `no model is set: using ${agent.model}, as ${endpoint.keyVariable} is set`,
  };
}
