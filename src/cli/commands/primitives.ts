/** These commands take a team that is written on the command line. */
import { UserError } from '../../core/errors.ts';
import { dispatchTeam, exploreTeam } from '../../plan/dispatch.ts';
import { type Flags, startRun } from '../../run/start.ts';
import { flagsOf, type Options, taskOf } from '../flags.ts';
import { present } from '../present.ts';

function pairs(words: string[]): { agent: string; task: string }[] {
  if (words.some((word) => !word.trim())) throw new UserError('an agent or a task is empty');
  if (words.length % 2)
    throw new UserError(`"${words.at(-1)}" has no task; give pairs of AGENT "TASK", each task in quotes`);
  return words.flatMap((agent, at) => (at % 2 ? [] : [{ agent, task: words[at + 1] as string }]));
}

/** `--isolate` is left to the team, which knows what it means for its steps. */
function runPrimitive(team: object, options: Options, more?: Flags): Promise<number> {
  const flags = { ...flagsOf({ ...options, isolate: undefined }), literal: true, ...more };
  return present((runOptions) => startRun({ team, cwd: process.cwd(), flags }, runOptions), options);
}

export async function dispatch(agent: string, given: string | undefined, options: Options): Promise<number> {
  const task = await taskOf(given, options);
  if (!agent || !task?.trim()) throw new UserError('give an agent and a task: pancode dispatch AGENT "TASK"');
  const team = dispatchTeam('dispatch_agent', { agent, task, isolate: options.isolate });
  return runPrimitive(team, options, { taskFromFile: options.taskFile !== undefined });
}

export async function batch(words: string[], options: Options): Promise<number> {
  return runPrimitive(dispatchTeam('batch_dispatch', { tasks: pairs(words), isolate: options.isolate }), options);
}

export async function chain(words: string[], options: Options): Promise<number> {
  return runPrimitive(dispatchTeam('dispatch_chain', { steps: pairs(words), isolate: options.isolate }), options);
}

export async function explore(questions: string[], options: Options): Promise<number> {
  return runPrimitive(exploreTeam(questions), options, { shadow: true });
}
