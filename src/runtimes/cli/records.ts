import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { Json, Log } from './task.ts';

const POLL_MS = 100;

/** Gives a function that takes a stream of JSON records in pieces of any size. */
export function recordReader(onRecord: (record: Json) => void, end = '\n'): (text: string) => void {
  let rest = '';
  return (text) => {
    const seam = rest.slice(-end.length) + text;
    rest += text;
    if (!seam.includes(end)) return;
    const records = rest.split(end);
    rest = records.pop() as string;
    for (const record of records) {
      try {
        onRecord(JSON.parse(record + end));
      } catch {
        // CLIs print banners among their events, and add kinds of event. An answer needs its final event regardless.
      }
    }
  };
}

/** Reads a log as it grows. The function that it gives reads the rest, and stops. */
export function follow(log: Log): () => void {
  const take = recordReader(log.onRecord, log.end);
  const decoder = new StringDecoder('utf8');
  const buffer = Buffer.allocUnsafe(2 ** 16);
  let fd: number | undefined;
  const poll = (): void => {
    try {
      fd ??= openSync(log.path() ?? '', 'r');
      for (let size = readSync(fd, buffer); size; size = readSync(fd, buffer))
        take(decoder.write(buffer.subarray(0, size)));
    } catch {
      // It is not there yet.
    }
  };
  const timer = setInterval(poll, POLL_MS);
  return () => {
    clearInterval(timer);
    poll();
    if (fd !== undefined) closeSync(fd);
  };
}
