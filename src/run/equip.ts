import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { UserCheckout } from '../git/types.ts';
import type { Entry } from '../journal/events.ts';
import type { RunState } from '../journal/state.ts';
import type { Agent, Plan } from '../plan/types.ts';
import { agentsOf } from '../plan/walk.ts';
import type { Secrets } from '../policy/secrets.ts';
import { hasSandbox } from '../process/sandbox.ts';
import { marked, TREE } from '../process/tree.ts';
import { localExecutor } from './jobs/local.ts';
import type { Executor, Machine, OpenRemote, Remote } from './jobs/types.ts';
import { checkoutAt, machineFor } from './machine.ts';
import type { Prepared } from './prepare.ts';
import type { Decision, Run } from './types.ts';

export interface Equipment {
  machine: Machine;
  checkout?: UserCheckout;
  /** `past`: the entries of earlier sessions. */
  executor(past: Entry[], state: RunState, emit: Run['emit']): Executor;
  /** Only a scripted run has these: its script's answers to `approve`. */
  decisions?(past: Entry[]): (path: string) => Decision | undefined;
  ready: Run['ready'];
  /** What was chosen for the user. */
  notes: Set<string>;
  close(): Promise<void>;
}

async function chooser(
  { plan, flags, refusal, remote }: Prepared,
  env: NodeJS.ProcessEnv,
  notes: Set<string>,
): Promise<Run['ready']> {
  const agents = [...agentsOf(plan)];
  if (agents.length === 0 || refusal) return (agent) => ({ ...agent, runtime: '' });
  const { checkAgents, chooseRuntime } = await import('../runtimes/choose.ts');
  checkAgents(plan);
  if (flags.script || env.PANCODE_TESTING) return (agent) => ({ ...agent, runtime: 'scripted', model: undefined });
  // Each worker chooses from what it has.
  if (remote) return (agent) => ({ ...agent, runtime: agent.runtime ?? (agent.command ? 'command' : '') });
  const known = new WeakMap<Agent, ReturnType<Run['ready']>>();
  const ready = (wanted: Agent, { providers }: Plan): ReturnType<Run['ready']> => {
    if (!known.has(wanted)) {
      const { agent, chosen } = chooseRuntime(wanted, providers, env);
      if (chosen) notes.add(chosen);
      known.set(wanted, agent);
    }
    return known.get(wanted) as ReturnType<Run['ready']>;
  };
  for (const { agent, plan } of agents) ready(agent, plan);
  return ready;
}

/** With neither a worktree nor the sandbox, nothing keeps a program from writing. */
function checkUnconfined({ nodes, warnings }: Prepared, reviews: boolean): void {
  const way = 'needs a git repository or bubblewrap';
  const script = reviews && nodes.find((node) => node.kind === 'run' || node.verify !== undefined);
  if (script) throw new UserError(`step ${script.id}: a script in review mode ${way}; run \`git init\``);
  for (const node of nodes) {
    if (node.kind !== 'agent' || !node.agent.readonly || node.agent.runtime !== 'command') continue;
    warnings.push(`agent ${node.agent.name} is not held to \`readonly\`, which for a command ${way}`);
  }
}

export async function equip(
  prepared: Prepared,
  id: string,
  given: NodeJS.ProcessEnv,
  secrets: Secrets,
  signal: AbortSignal,
  openRemote?: OpenRemote,
): Promise<Equipment> {
  const { plan, cwd, root, flags, nodes, mode, protectedPaths } = prepared;
  if (prepared.remote && !openRemote) throw new UserError('only the command line can run a team on Temporal');
  const env: NodeJS.ProcessEnv = { ...given, [TREE]: marked(given[TREE], id) };
  const notes = new Set<string>();
  const ready = await chooser(prepared, env, notes);
  // A run that a test's script starts has no answers unless it is given some, and so reaches no model either.
  const scripted = flags.script || env.PANCODE_TESTING ? await import('./jobs/scripted.ts') : undefined;
  const script = scripted && flags.script ? scripted.readScript(resolve(cwd, flags.script)) : {};
  const programs = nodes.some((node) => node.kind === 'agent' && node.agent.runtime !== 'function');
  const reviews = mode === 'review' || nodes.some((node) => node.kind === 'team' && node.plan.mode === 'review');
  const sandboxed = (programs || reviews) && !prepared.remote && hasSandbox(env);
  if (!sandboxed && !prepared.usesGit && !prepared.refusal) checkUnconfined(prepared, reviews);
  // Where jobs run elsewhere, worktrees here only hold files.
  const settings = prepared.remote ? { link: [], copy: [], writable: [] } : plan.workspace;
  const checkout =
    prepared.usesGit && !prepared.refusal ? await checkoutAt(cwd, id, settings, env, secrets, signal) : undefined;
  const { machine, close } = machineFor({ env, sandboxed, root, protectedPaths }, cwd, settings, checkout);

  let remote: Remote | undefined;
  try {
    if (flags.branch !== undefined) await checkout?.repo.checkBranch(flags.branch);
    if (prepared.remote && checkout) remote = await openRemote?.(prepared, id, checkout);
  } catch (error) {
    await close();
    throw error;
  }
  return {
    machine,
    checkout,
    ready,
    notes,
    decisions: scripted && ((past) => scripted.scriptedDecisions(script, past)),
    executor(past, state, emit) {
      const real = remote?.executor(past, emit) ?? localExecutor(machine);
      return scripted?.scriptedExecutor(script, machine, { past, state }, real) ?? real;
    },
    close: () => (remote ? remote.close().finally(close) : close()),
  };
}
