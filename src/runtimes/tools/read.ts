import { readFileSync, statSync } from 'node:fs';
import { isEnvFile } from '../../core/files.ts';
import type { Host } from '../types.ts';
import { readable, real } from './paths.ts';
import { Denied, OUTPUT_LIMIT, type Run } from './tool.ts';

const LARGEST = 64 * 2 ** 20;

export function readBytes(host: Host, path: string): Buffer {
  const file = real(readable(host, path));
  if (isEnvFile(path) || isEnvFile(file))
    throw new Denied(`${path} may hold secrets, so the file tools do not open it`);
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${path} does not exist`);
  // Reading a pipe or a device might never end.
  if (!stats.isFile()) throw new Error(`${path} is ${stats.isDirectory() ? 'a folder' : 'not a regular file'}`);
  if (stats.size > LARGEST) throw new Error(`${path} is larger than 64 MB`);
  return readFileSync(file);
}

/**
 * Gives a file as the model may see it. It is masked whole, so that no cut or search can give away part of a secret.
 */
export function readText(host: Host, path: string): string {
  const text = new TextDecoder().decode(readBytes(host, path));
  if (text.includes('\0')) throw new Error(`${path} is not a text file`);
  return host.mask(text);
}

export const linesOf = (text: string): string[] => (text ? text.replace(/\r?\n$/, '').split(/\r?\n/) : []);

/** A page leaves room for the note on how to go on. */
const PAGE = OUTPUT_LIMIT - 200;

export const read: Run<{ path: string; offset?: number; limit?: number; column?: number }> = (input, host) => {
  const { path, offset = 1, limit = 2000, column = 1 } = input;
  const lines = linesOf(readText(host, path));
  if (lines.length === 0) return '(empty file)';
  if (offset > lines.length) throw new Error(`${path} has only ${lines.length} lines`);

  const first = (lines[offset - 1] as string).slice(column - 1);
  if (first.length > PAGE) {
    return `${offset}\t${first.slice(0, PAGE)}\n[The line goes on: read with offset ${offset} and column ${column + PAGE}.]`;
  }
  let page = `${offset}\t${first}`;
  let next = offset + 1;
  for (; next <= lines.length && next < offset + limit; next++) {
    const line = `\n${next}\t${lines[next - 1]}`;
    if (page.length + line.length > PAGE) break;
    page += line;
  }
  return next > lines.length ? page : `${page}\n[The file has ${lines.length} lines: read on with offset ${next}.]`;
};
