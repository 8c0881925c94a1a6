import { startRun } from '../../run/index.ts';
import { type Options, requestOf } from '../flags.ts';
import { present, type Reporting } from '../present.ts';

export default async function run(
  team: string,
  task: string | undefined,
  options: Options & Reporting,
): Promise<number> {
  const request = await requestOf(team, task, options);
  if (options.script) {
    const script = (await import('../../run/jobs/scripted.ts')).readScript(options.script);
    request.task ??= script.task;
    request.inputs = { ...script.inputs, ...request.inputs };
  }
  return present((runOptions) => startRun(request, runOptions), options);
}
