/** `dispatch`, `batch`, `chain` and `explore`: teams that are written on the command line. */
import { UserError } from '../core/errors.ts';
import { type Flags, startRun } from '../run/index.ts';
import { flagsOf, type Options } from './flags.ts';
import { present, type Reporting } from './present.ts';

export type PrimitiveOptions = Options & Reporting;

export function pairs(words: string[]): { agent: string; task: string }[] {
  if (words.some((word) => !word.trim())) throw new UserError('an agent or a task is empty');
  if (words.length % 2)
    throw new UserError(`"${words.at(-1)}" has no task; give pairs of AGENT "TASK", each task in quotes`);
  return words.flatMap((agent, at) => (at % 2 ? [] : [{ agent, task: words[at + 1] as string }]));
}

/** `--isolate` is left to the team, which knows what it means for its steps. */
export function runPrimitive(team: object, options: PrimitiveOptions, more?: Flags): Promise<number> {
  const flags = { ...flagsOf({ ...options, isolate: undefined }), literal: true, ...more };
  return present((runOptions) => startRun({ team, cwd: process.cwd(), flags }, runOptions), options);
}
