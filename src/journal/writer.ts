import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../core/errors.ts';
import { writeAtomically } from '../core/files.ts';
import type { Entry } from './events.ts';
import { type BlobRef, blobFile, journalFile } from './read.ts';

/** A string longer than this is stored once, in a file named by its hash. */
const LONG = 4096;

/** Runs `write`, and names the file in its error. */
export function writing<T>(file: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    const full = ['ENOSPC', 'EDQUOT'].includes((cause as NodeJS.ErrnoException).code ?? '');
    const why = full ? 'the disk is full. Free some space, then resume the run.' : messageOf(cause);
    throw new Error(`cannot write ${file}: ${why}`, { cause });
  }
}

/** The journal's file, and the long strings beside it. */
export class Writer {
  readonly #dir: string;
  readonly #file: string;
  readonly #fd: number;
  readonly #stored = new Set<string>();
  readonly #unsynced: string[] = [];
  #size: number;

  /** Whatever follows the first `size` bytes is dropped. */
  constructor(dir: string, size: number) {
    this.#dir = dir;
    this.#file = journalFile(dir);
    this.#size = size;
    this.#fd = writing(this.#file, () => fs.openSync(this.#file, 'a', 0o600));
    fs.ftruncateSync(this.#fd, size);
  }

  write(entry: Entry): void {
    const line = `${this.#line(entry)}\n`;
    writing(this.#file, () => {
      try {
        fs.writeFileSync(this.#fd, line);
      } catch (error) {
        // Half a line would be damage, once another had followed it.
        fs.ftruncateSync(this.#fd, this.#size);
        throw error;
      }
    });
    this.#size += Buffer.byteLength(line);
  }

  sync(): void {
    for (const file of this.#unsynced.splice(0)) {
      const fd = fs.openSync(file, 'r');
      try {
        writing(file, () => fs.fsyncSync(fd));
      } finally {
        fs.closeSync(fd);
      }
    }
    writing(this.#file, () => fs.fdatasyncSync(this.#fd));
  }

  close(): void {
    fs.closeSync(this.#fd);
  }

  #line(entry: Entry): string {
    const blobs: BlobRef[] = [];
    const short = mapStrings(entry, (text, at) => {
      if (text.length <= LONG) return text;
      blobs.push({ at: [...at], ...this.#store(text) });
      return '';
    });
    return JSON.stringify(blobs.length ? { ...short, blobs } : entry);
  }

  #store(text: string): { hash: string; bytes: number } {
    const content = Buffer.from(text);
    const hash = createHash('sha256').update(content).digest('hex');
    const file = blobFile(this.#dir, hash);
    if (!this.#stored.has(hash)) {
      writing(file, () => {
        fs.mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
        writeAtomically(file, content);
      });
      this.#stored.add(hash);
      this.#unsynced.push(file);
    }
    return { hash, bytes: content.length };
  }
}

/** `value` with `change` applied to each string in it. What does not change is shared, not copied. */
export function mapStrings<T>(value: T, change: (text: string, at: string[]) => string, at: string[] = []): T {
  if (typeof value === 'string') return change(value, at) as T;
  if (typeof value !== 'object' || value === null) return value;
  let result: T & object = value;
  for (const key of Object.keys(value) as (keyof T & string)[]) {
    at.push(key);
    const next = mapStrings(value[key], change, at);
    at.pop();
    if (next === value[key]) continue;
    if (result === value) result = (Array.isArray(value) ? [...value] : { ...value }) as T & object;
    (result as T)[key] = next;
  }
  return result;
}
