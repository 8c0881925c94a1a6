import { createReadStream } from 'node:fs';
import { messageOf, UserError } from '../core/errors.ts';
import { parseMode } from '../policy/mode.ts';
import type { Flags, Request } from '../run/index.ts';

/** The options of the commands that start or plan a run, as commander gives them. */
export interface Options extends Omit<Flags, 'mode' | 'budget' | 'concurrency'> {
  mode?: string;
  budget?: string;
  concurrency?: string;
  taskFile?: string;
  input?: string[];
  inputFile?: string[];
}

function number(
  flag: string,
  text: string | undefined,
  wanted: string,
  fits: (value: number) => boolean,
): number | undefined {
  if (text === undefined) return undefined;
  const value = Number(text.replace(/^\$/, '') || Number.NaN);
  if (!Number.isFinite(value) || !fits(value)) throw new UserError(`--${flag} takes ${wanted}, not "${text}"`);
  return value;
}

export function flagsOf(options: Options): Flags {
  const { runtime, model, isolate, branch, cache, script, temporal, remote, queue } = options;
  const flags: Flags = {
    mode: options.mode === undefined ? undefined : parseMode(options.mode),
    budget: number('budget', options.budget, 'an amount in USD', (usd) => usd >= 0),
    concurrency: number(
      'concurrency',
      options.concurrency,
      'a whole number from 1',
      (n) => Number.isInteger(n) && n > 0,
    ),
    ...{ runtime: runtime?.toLowerCase(), model, isolate, branch, cache, script, temporal, remote, queue },
  };
  return Object.fromEntries(Object.entries(flags).filter(([, value]) => value !== undefined));
}

async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      size += chunk.length;
      if (size > 64 * 2 ** 20) throw new Error('it is larger than the limit of 64 MB');
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UserError(`cannot read ${file === '-' ? 'stdin' : file}: ${messageOf(error)}`);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function pair(flag: string, text: string): [string, string] {
  const at = text.indexOf('=');
  if (at < 1) throw new UserError(`${flag} takes NAME=VALUE, not "${text}"`);
  return [text.slice(0, at), text.slice(at + 1)];
}

export async function taskOf(task: string | undefined, { taskFile }: Options): Promise<string | undefined> {
  if (task !== undefined && taskFile !== undefined) throw new UserError('give the task or --task-file, not both');
  return taskFile === undefined ? task : readText(taskFile);
}

export async function requestOf(team: Request['team'], task: string | undefined, options: Options): Promise<Request> {
  const inputs = Object.fromEntries((options.input ?? []).map((text) => pair('--input', text)));
  for (const [name, file] of (options.inputFile ?? []).map((text) => pair('--input-file', text)))
    inputs[name] = await readText(file);
  const flags = { ...flagsOf(options), ...(options.taskFile !== undefined && { taskFromFile: true }) };
  return { team, cwd: process.cwd(), task: await taskOf(task, options), inputs, flags };
}
