/** Judges whether a CLI on this machine can do one agent's work, and says who would pay. */
import type { Agent } from '../plan/types.ts';
import { namespaceObstacle, UNKNOWN_OBSTACLE } from '../process/namespaces.ts';
import { hasSandbox } from '../process/sandbox.ts';
import type { LocalCli, Problem } from './logins/index.ts';

/** This is what surrounds an agent in a run. */
export interface Setting {
  /** The team's `env` keys set these names. */
  variables: string[];
  /** The user's own scripts that may have run before it. */
  scripts(): string[];
  admin: boolean;
}

export interface Readiness {
  problem?: Problem;
  /** This is absent if pancode cannot see a login. */
  payer?: string;
  /** These keys are set, and are kept from the CLI so that its login pays. */
  withheld?: string[];
}

/** With any of these, Codex does without its own sandbox. */
const UNSANDBOXED = /danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo/;

/** Inside pancode's sandbox a CLI needs none of its own, and where that one starts, the CLI's would too. */
async function sandboxProblem(cli: LocalCli, agent: Agent, admin: boolean, env: NodeJS.ProcessEnv) {
  if (!cli.facts.sandboxError || agent.runtime === 'acp' || process.platform !== 'linux' || hasSandbox(env))
    return undefined;
  const may = (...tools: string[]): boolean => agent.tools?.some((tool) => tools.includes(tool)) ?? true;
  const writes = !agent.readonly && may('write', 'edit');
  const needsIt = writes ? !admin : may('bash');
  if (!needsIt || UNSANDBOXED.test(agent.args?.join(' ') ?? '') || !(await cli.sandboxError(agent))) return undefined;
  const { reason, fix } = namespaceObstacle() ?? UNKNOWN_OBSTACLE;
  return { reason: `cannot start its own sandbox, so each of its commands would fail: ${reason}`, fix };
}

async function loginReadiness(cli: LocalCli, agent: Agent, { variables }: Setting): Promise<Readiness> {
  const { keys, logIn } = cli.facts;
  const listed = keys.find((key) => variables.includes(key));
  if (listed) return { payer: `${listed}, which the team's \`env\` lists` };
  // The team's `env` may lead it to another login, or to none.
  if (variables.some((name) => /^(HOME|XDG_\w+_HOME)$/.test(name) || cli.facts.variables.test(name))) {
    return { payer: "the login or key that it finds under the team's `env`" };
  }
  const login = await cli.login();
  if (login.state === 'in') return { payer: login.payer, withheld: login.replacedBy };
  // Its arguments can name a profile, a settings file or a local model.
  if (login.state === 'unseen' || agent.args?.length) return {};
  return { problem: { reason: `is not logged in${login.hint ? ` (${login.hint})` : ''}`, fix: logIn } };
}

export async function readinessOf(
  cli: LocalCli,
  agent: Agent,
  setting: Setting,
  env: NodeJS.ProcessEnv,
): Promise<Readiness> {
  // What is missing, old or logged out on this PATH says nothing of another program.
  const isOther = agent.command !== undefined || setting.variables.includes('PATH');
  const problem = isOther ? undefined : await cli.installProblem();
  if (problem) return { problem };
  const [login, unconfined] = await Promise.all([
    loginReadiness(cli, agent, setting),
    sandboxProblem(cli, agent, setting.admin, env),
  ]);
  return { ...login, problem: (isOther ? undefined : login.problem) ?? unconfined };
}

export function paymentText({ payer, withheld = [] }: Readiness): string {
  if (!payer) return 'pancode cannot see its login';
  if (withheld.length === 0) return `paid by ${payer}`;
  return `paid by ${payer}, not by ${withheld.join(' or ')}, which it gets only if the agent's \`env\` lists it`;
}
