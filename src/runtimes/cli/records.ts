import { closeSync, type FSWatcher, openSync, readSync, watch } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

// biome-ignore lint/suspicious/noExplicitAny: another program's output; a record that a handler trips on is passed over
export type Json = any;

/** A log is a file to which the CLI appends what its stdout leaves out. */
export interface Log {
  /** The path is undefined until it is known. */
  path(): string | undefined;
  /** This text ends a record. The default is a newline. */
  end?: string;
  onRecord(record: Json): void;
}

export interface Followed {
  /** Reads what is new. */
  poll(): void;
  /** Reads the rest, and stops. */
  close(): void;
}

const POLL_MS = 100;

/** Gives a function that takes a stream in pieces of any size, and hands on each part up to and with `end`. */
export function splitter(onPart: (part: string) => void, end = '\n'): (text: string) => void {
  let rest = '';
  return (text) => {
    const seam = rest.slice(-end.length) + text;
    rest += text;
    if (!seam.includes(end)) return;
    const parts = rest.split(end);
    rest = parts.pop() as string;
    for (const part of parts) onPart(part + end);
  };
}

/** Gives a function that takes a stream of JSON records in pieces of any size. */
export const recordReader = (onRecord: (record: Json) => void, end?: string): ((text: string) => void) =>
  splitter((record) => {
    try {
      onRecord(JSON.parse(record));
    } catch {
      // CLIs print banners among their events, and add kinds of event. An answer needs its final event regardless.
    }
  }, end);

/** Calls `look` when a file or folder may have changed, until the function that it gives is called. */
export function onChanges(path: string | undefined, look: () => void): () => void {
  const tryLook = (): void => {
    try {
      look();
    } catch {
      // It is not there yet, or no longer.
    }
  };
  const timer = setInterval(tryLook, POLL_MS);
  let watcher: FSWatcher | undefined;
  try {
    if (path) watcher = watch(path, tryLook).on('error', () => {});
  } catch {
    // The system has no watchers left, so the timer must do.
  }
  return () => {
    clearInterval(timer);
    watcher?.close();
  };
}

/** Reads a log as it grows. */
export function follow(log: Log): Followed {
  const take = recordReader(log.onRecord, log.end);
  const decoder = new StringDecoder('utf8');
  const buffer = Buffer.allocUnsafe(2 ** 16);
  let fd: number | undefined;
  let stop = onChanges(undefined, poll);

  function open(): number {
    const path = log.path() ?? '';
    const opened = openSync(path, 'r');
    stop();
    stop = onChanges(path, poll);
    return opened;
  }

  function poll(): void {
    try {
      fd ??= open();
      for (let size = readSync(fd, buffer); size; size = readSync(fd, buffer))
        take(decoder.write(buffer.subarray(0, size)));
    } catch {
      // It is not there yet.
    }
  }

  function close(): void {
    poll();
    stop();
    if (fd !== undefined) closeSync(fd);
  }

  return { poll, close };
}
