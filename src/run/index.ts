/** The one way into the runner, for the command line, the library and MCP alike. */
import { realpathSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { projectRoot } from '../core/files.ts';
import { lostUsage } from '../core/usage.ts';
import type { Entry } from '../journal/events.ts';
import { Journal, newRunId } from '../journal/journal.ts';
import type { RunState } from '../journal/state.ts';
import { Secrets } from '../policy/secrets.ts';
import { endTree } from '../process/tree.ts';
import { equip } from './equip.ts';
import type { OpenRemote } from './jobs/types.ts';
import { type Flags, type Prepared, prepare, type Request } from './prepare.ts';
import { conduct, type SessionOptions } from './session.ts';
import { childSignal } from './signals.ts';

export type { Flags, Request };

export interface RunOptions extends SessionOptions {
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** False: no run folder is written. */
  persist?: boolean;
  /** Reaches the workers of a run whose flags ask for them. */
  remote?: OpenRemote;
  /** Called once, before any step starts. */
  onJournal?(journal: Journal): void;
}

async function take(
  prepared: Prepared,
  id: string,
  secrets: Secrets,
  options: RunOptions,
  open: () => [Journal, Entry[]],
): Promise<RunState> {
  const ending = childSignal(options.signal);
  let journal: Journal | undefined;
  const equipment = await equip(prepared, id, options.env ?? process.env, secrets, ending.signal, options.remote);
  try {
    const [opened, past] = open();
    journal = opened;
    options.onJournal?.(journal);
    await conduct({ ...options, prepared, equipment, journal, past, secrets, ending });
    return journal.state;
  } catch (error) {
    await equipment.close();
    throw error;
  } finally {
    ending.close();
    journal?.close();
  }
}

/** Runs a team to its end. Throws a UserError, before anything has started, if the request is wrong. */
export async function startRun(request: Request, options: RunOptions = {}): Promise<RunState> {
  const { env = process.env, persist } = options;
  const secrets = new Secrets(env);
  const cwd = realpathSync(request.cwd);
  const prepared = prepare({ ...request, cwd }, env, secrets);
  const root = projectRoot(cwd);
  const { team, task, inputs = {}, flags = {} } = request;
  const file = prepared.plan.files[0];
  const named = typeof team === 'string' && file === resolve(cwd, team) ? `./${relative(cwd, file)}` : team;
  const source = { team: named, cwd: relative(root, cwd), task, inputs, flags };
  const id = newRunId();
  const create = (): Journal =>
    Journal.create({ id, root, team: prepared.plan.name, source, mask: secrets.mask, persist });
  return take(prepared, id, secrets, options, () => [create(), []]);
}

/** Goes on with the run in `dir`, under the team file as it is now. `flags` replace those that it had. */
export async function resumeRun(dir: string, flags: Flags, options: RunOptions = {}): Promise<RunState> {
  const { env = process.env } = options;
  const secrets = new Secrets(env);
  const { journal, entries } = Journal.reopen(dir, secrets.mask);
  try {
    const { id, source, session, holds, status, end } = journal.state;
    if (!source) throw new UserError(`run ${id} does not say what it ran, and cannot be resumed`);
    if (end?.branch) throw new UserError(`run ${id} has succeeded, and its work is on the branch ${end.branch}`);
    const paused = [...journal.state.steps.values()].some((step) => step.status === 'paused');
    if (options.answer && !paused)
      throw new UserError(`run ${id} is ${status === 'running' ? 'interrupted' : status}, and waits for no answer`);
    await endTree(id);
    for (const [hold, { path, agent, amount }] of [...holds]) {
      entries.push(journal.append({ type: 'usage', path, agent, usage: lostUsage(amount), estimated: true }));
      entries.push(journal.append({ type: 'hold', path, hold }));
    }
    const cwd = resolve(dir, '../../..', source.cwd);
    const prepared = prepare(
      { ...source, cwd, flags: { ...(session?.flags ?? source.flags), ...flags } },
      env,
      secrets,
    );
    return await take(prepared, id, secrets, options, () => [journal, entries]);
  } finally {
    journal.close();
  }
}
