import { UserError } from '../../core/errors.ts';
import { dispatchTeam } from '../../plan/dispatch.ts';
import { taskOf } from '../flags.ts';
import { type PrimitiveOptions, runPrimitive } from '../primitives.ts';

export default async function dispatch(
  agent: string,
  given: string | undefined,
  options: PrimitiveOptions,
): Promise<number> {
  const task = await taskOf(given, options);
  if (!agent || !task?.trim()) throw new UserError('give an agent and a task: pancode dispatch AGENT "TASK"');
  const team = dispatchTeam('dispatch_agent', { agent, task, isolate: options.isolate });
  return runPrimitive(team, options, { taskFromFile: options.taskFile !== undefined });
}
