import { readFileSync, statSync } from 'node:fs';
import type { Host } from '../types.ts';
import { isEnvFile, readable, real } from './paths.ts';
import { Denied } from './types.ts';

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

/** A file as the model may see it. It is masked whole, so that no cut or search can give away part of a secret. */
export function readText(host: Host, path: string): string {
  const text = new TextDecoder().decode(readBytes(host, path));
  if (text.includes('\0')) throw new Error(`${path} is not a text file`);
  return host.mask(text);
}

export const linesOf = (text: string): string[] => (text ? text.replace(/\r?\n$/, '').split(/\r?\n/) : []);
