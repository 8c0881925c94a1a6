import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { makeRunFolder } from './backup.ts';
import { type Entry, type Event, JOURNAL_VERSION, type Source } from './events.ts';
import { RunFolder } from './folder.ts';
import { conceal, type Mask, masked } from './hidden.ts';
import { readJournal } from './read.ts';
import type { RunState } from './records.ts';
import { interrupt, reduce, replay } from './state.ts';
import { runsDir, stopFile } from './store.ts';
import { Writer, writing } from './writer.ts';

/** No vowels, so an id spells no word, and nothing that is easily misread. */
const LETTERS = 'bcdfghjkmnpqrstvwxz23456789';
export const newRunId = (): string => Array.from(randomBytes(8), (byte, at) => LETTERS[byte % (at ? 27 : 19)]).join('');

/** A later session hands what these hold to scripts, so it must be able to undo their masks. */
const HANDED_ON = new Set<Event['type']>(['step.end', 'result', 'items', 'verified', 'decision']);

/** The record of one run. It holds the run's lock until it is closed. */
export class Journal {
  readonly id: string;
  /** Undefined for a journal that is kept in memory. */
  readonly dir: string | undefined;
  readonly state: RunState;
  readonly #mask: Mask;
  readonly #listeners = new Set<(entry: Entry) => void>();
  #disk?: { writer: Writer; folder: RunFolder };
  #seq: number;
  /** The version of the last line in the file. */
  #version = JOURNAL_VERSION;

  private constructor(id: string, dir: string | undefined, mask: Mask, entries: Entry[]) {
    this.id = id;
    this.dir = dir;
    this.#mask = mask;
    this.state = replay(entries);
    this.#seq = this.state.seq;
  }

  static create(options: {
    id?: string;
    root: string;
    team: string;
    source?: Source;
    mask: Mask;
    persist?: boolean;
  }): Journal {
    const { id = newRunId(), root, team, source, mask, persist = true } = options;
    const dir = persist ? join(runsDir(root), id) : undefined;
    const journal = new Journal(id, dir, mask, []);
    if (dir) {
      const folder = writing(dir, () => {
        mkdirSync(dirname(dir), { recursive: true });
        mkdirSync(dir, { mode: 0o700 });
        makeRunFolder(dir);
        return new RunFolder(dir);
      });
      journal.#disk = { writer: new Writer(folder, 0), folder };
    }
    journal.append({ type: 'run', version: JOURNAL_VERSION, id, team, source: source && conceal(source, mask) });
    return journal;
  }

  /** Takes a stored run, to add to it. Throws if it is live. */
  static reopen(dir: string, mask: Mask): Journal {
    const folder = new RunFolder(dir);
    try {
      writing(dir, () => folder.recover());
      const { entries, size, version } = readJournal(dir);
      const journal = new Journal(basename(dir), dir, mask, entries);
      journal.#version = version;
      journal.state.id = journal.id;
      interrupt(journal.state);
      rmSync(stopFile(dir), { force: true });
      journal.#disk = { writer: new Writer(folder, size), folder };
      return journal;
    } catch (error) {
      folder.close();
      throw error;
    }
  }

  /** If the write fails this throws, but the state and the listeners still get the entry, so the user can be told. */
  append(event: Event): Entry {
    if (this.#version !== JOURNAL_VERSION) {
      this.#write({ type: 'run', version: JOURNAL_VERSION, id: this.id, team: this.state.team });
      this.#version = JOURNAL_VERSION;
    }
    return this.#write(event);
  }

  #write(event: Event): Entry {
    const safe = HANDED_ON.has(event.type) ? conceal(event, this.#mask) : masked(event, this.#mask);
    const entry = { seq: this.#seq + 1, time: Date.now(), ...safe };
    try {
      this.#disk?.writer.write(entry);
      this.#seq++;
    } finally {
      reduce(this.state, entry);
      for (const listener of this.#listeners) listener(entry);
    }
    return entry;
  }

  /** Returns once all that was appended would survive a loss of power. */
  sync(): void {
    this.#disk?.writer.sync();
  }

  /** Adds a file to the run folder, or replaces one. `write` is given the path to write it to. */
  async addFile(name: string, write: (file: string) => Promise<void>): Promise<void> {
    const folder = this.#disk?.folder;
    if (!folder) return;
    await write(folder.draft(name));
    folder.add(name);
  }

  /** The listener is called after `state` has been updated. Gives the function that removes it. */
  onEntry(listener: (entry: Entry) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    const disk = this.#disk;
    this.#disk = undefined;
    disk?.writer.close();
    try {
      disk?.folder.close();
    } catch {
      // The disk is full. The backup stays for the next reader, and the claim lapses with this process.
    }
  }
}

/** Calls back once when `pancode stoprun` asks this run to stop. Gives the function that ends the watch. */
export function onStop({ dir }: Journal, callback: () => void): () => void {
  if (!dir) return () => {};
  // Watching the folder would wake for every line of the journal.
  const timer = setInterval(() => {
    if (!existsSync(stopFile(dir))) return;
    // Taking the file away tells `stoprun` that it was heard.
    rmSync(stopFile(dir), { force: true, recursive: true });
    clearInterval(timer);
    callback();
  }, 100).unref();
  return () => clearInterval(timer);
}
