import { randomUUID } from 'node:crypto';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../types.ts';

/** The most characters of one tool result that go to the model. */
export const OUTPUT_LIMIT = 30_000;

const saved = new Set<string>();

/** These files are the only ones outside its workspace that an agent's tools can read. */
export const isSavedOutput = (file: string): boolean => saved.has(file);

/** The start and end of a long text, and where to read all of it. */
export function bounded(text: string, host: Host): string {
  if (text.length <= OUTPUT_LIMIT) return text;
  const file = join(realpathSync(host.tempDir()), `output-${randomUUID()}.txt`);
  writeFileSync(file, text, { flag: 'wx' });
  saved.add(file);
  const [head, tail] = [text.slice(0, OUTPUT_LIMIT / 3), text.slice(-OUTPUT_LIMIT / 2)];
  const left = `${text.length - head.length - tail.length} characters are left out, from line ${head.split('\n').length}`;
  return `${head}\n[${left}. Use read or grep on ${file} for all of it.]\n${tail}`;
}

/** A cut can split a character in two, and providers refuse JSON with half of one. */
export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, '\uFFFD');
