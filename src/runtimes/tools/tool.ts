/** This file says what a tool is, and limits what a tool may send to the model. */
import { randomUUID } from 'node:crypto';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JsonSchema } from '../../plan/types.ts';
import type { Host } from '../types.ts';

/** A tool gives what the model is shown. What it throws is shown too, as an error. */
export type Run<Input = never> = (input: Input, host: Host) => string | Promise<string>;

export interface Tool {
  description?: string;
  inputSchema: JsonSchema;
  /** It gets only input that fits the schema. */
  run: Run;
}

/** The agent may not do this, as opposed to having done it wrong. */
export class Denied extends Error {}

/** At most this many characters of one tool result go to the model. */
export const OUTPUT_LIMIT = 30_000;

const saved = new Set<string>();

/** These files are the only ones outside its workspace that an agent's tools can read. */
export const isSavedOutput = (file: string): boolean => saved.has(file);

/** Gives the start and end of a long text, and where to read all of it. */
export function bounded(text: string, host: Host): string {
  if (text.length <= OUTPUT_LIMIT) return text;
  const file = join(realpathSync(host.tempDir()), `output-${randomUUID()}.txt`);
  writeFileSync(file, text, { flag: 'wx' });
  saved.add(file);
  const head = text.slice(0, OUTPUT_LIMIT / 3);
  const tail = text.slice(-OUTPUT_LIMIT / 2);
  const left = `${text.length - head.length - tail.length} characters are left out, from line ${head.split('\n').length}`;
  return `${head}\n[${left}. Use read or grep on ${file} for all of it.]\n${tail}`;
}

/** A cut can split a character in two, and providers refuse JSON with half of one. */
export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, '\uFFFD');
