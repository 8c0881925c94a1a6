/** Answers, edits and approvals from a file, in place of a model and a person. Scripts and `verify` still run. */
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import type { Script } from '../../generated/script.ts';
import type { Entry } from '../../journal/events.ts';
import type { RunState } from '../../journal/state.ts';
import { asText } from '../../language/answers.ts';
import type { AgentJob, Answer } from '../../runtimes/types.ts';
import { readChecked } from '../../team/read.ts';
import type { Decision } from '../types.ts';
import { applyPatch, putFiles } from './edits.ts';
import type { Executor, Machine, Site } from './types.ts';

export type Scripted = Exclude<NonNullable<Script['answers']>[string][number], string>;

/** How the reason begins when the fault is the script's, and not the team's. */
export const FAULT = 'the script ';
const LONGEST_WAIT = 120_000;

export const readScript = (file: string): Script => readChecked(file, 'script');

/** The closest key wins. Its list is used in order, by each item for itself, and its last entry may repeat. */
function taker<T>(lists: Record<string, T[]> = {}, repeats: (last: T) => boolean = () => true) {
  const used = new Map<string, number>();
  return (path: string, agent = '*'): T | undefined => {
    const items = path.match(/\[.*\]/)?.[0] ?? '';
    const step = path
      .replace(/\[.*?\](?=[/#~[]|$)/g, '')
      .split('/')
      .at(-1) as string;
    const id = step.replace(/#\d+|~\d+/g, '');
    const key = [path, step + items, id + items, step, id, agent, '*'].find((key) => Object.hasOwn(lists, key));
    if (key === undefined) return undefined;
    const list = lists[key] as T[];
    const turn = used.get(`${key} ${items}`) ?? 0;
    used.set(`${key} ${items}`, turn + 1);
    return list[turn] ?? list.slice(-1).find(repeats);
  };
}

/** `past` holds the decisions that earlier sessions of the run have used up. */
export function scriptedDecisions({ approvals }: Script, past: Entry[]): (path: string) => Decision | undefined {
  const take = taker(approvals, (last) => typeof last === 'string');
  for (const entry of past) if (entry.type === 'decision') take(entry.path);
  return (path) => {
    const found = take(path);
    return typeof found === 'string'
      ? { decision: found as 'approve' | 'reject' }
      : found && { decision: 'revise', note: found.revise };
  };
}

/** `past` holds the answers that earlier sessions of the run have used up. */
export function scriptedExecutor(
  { answers }: Script,
  machine: Machine,
  { past, state }: { past: Entry[]; state: RunState },
  local: Executor,
): Executor {
  const take = taker(answers);
  const asked = new Map<string, string | undefined>();
  for (const entry of past) {
    if (entry.type === 'job.start') asked.set(entry.path, entry.agent);
    const agent = entry.type === 'job.end' && entry.status !== 'stopped' && asked.get(entry.path);
    if (agent) take(entry.path, agent);
  }

  async function answer({ agent }: AgentJob, { path, workspace, signal }: Site): Promise<Answer> {
    const fault = (what: string): Answer => ({ status: 'failed', text: '', fatal: 'unscripted', reason: FAULT + what });
    const found = take(path, agent.name);
    if (found === undefined) return fault(`has no answer for step ${path} or agent ${agent.name}`);
    const given: Scripted = typeof found === 'string' ? { text: found } : found;
    const { write, delete: removed, patch, after = [], fail } = given;

    const awaited = () => after.find((other) => !state.steps.get(other)?.outcome);
    for (const end = Date.now() + LONGEST_WAIT; awaited() && !signal.aborted; await sleep(10)) {
      if (Date.now() > end) return fault(`makes ${path} wait for ${awaited()}, which has not ended in two minutes`);
    }
    if (signal.aborted) return { status: 'failed', text: '', reason: 'it was stopped' };
    if (agent.readonly && (write || removed || patch)) return fault(`edits files as ${agent.name}, which is read-only`);
    try {
      putFiles({ ...Object.fromEntries((removed ?? []).map((name) => [name, { absent: true }])), ...write }, workspace);
      if (patch) await applyPatch(patch, workspace.root, machine.env);
    } catch (error) {
      return fault(`cannot make the edits of step ${path}: ${messageOf(error)}`);
    }
    const text = asText(given.text);
    return fail === undefined ? { status: 'succeeded', text } : { status: 'failed', text, reason: fail };
  }

  return (job, site) => (job.kind === 'agent' ? answer(job, site) : local(job, site));
}
