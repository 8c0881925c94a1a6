/** These commands start a team, and go on with a run. */

import { projectRoot } from '../../core/files.ts';
import { findRun } from '../../journal/store.ts';
import { resumeRun, startRun } from '../../run/start.ts';
import { flagsOf, type Options, requestOf } from '../flags.ts';
import type { resume as resumeOptions, Values } from '../options.ts';
import { present } from '../present.ts';

export async function run(team: string, task: string | undefined, options: Options): Promise<number> {
  const request = await requestOf(team, task, options);
  if (options.script) {
    const script = (await import('../../run/executors/scripted.ts')).readScript(options.script);
    request.task ??= script.task;
    request.inputs = { ...script.inputs, ...request.inputs };
  }
  return present((runOptions) => startRun(request, runOptions), options);
}

export async function resume(id: string, options: Values<typeof resumeOptions>): Promise<number> {
  const decision = (['approve', 'reject', 'revise', 'answer'] as const).find((name) => options[name] !== undefined);
  const dir = findRun(projectRoot(process.cwd()), id);
  const given = { answer: decision && { decision, note: options.revise ?? options.answer }, asIs: options.asIs };
  return present((runOptions) => resumeRun(dir, flagsOf(options), { ...runOptions, ...given }), options);
}
