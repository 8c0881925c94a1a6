/** The part of a run's state that says what it did to the user's checkout, and what it kept from there. */
import { childPath, ROOT } from '../core/path.ts';
import type { Entry, EntryOf, Trees } from './events.ts';

/** The start of a step's writing in place. */
export interface Write {
  path: string;
  base: string;
  time: number;
  /** The entry that began its session. */
  session: number;
}

export interface CheckoutChange {
  path: string;
  /** The entry that ended it. */
  seq: number;
  /** `cut-short`: the runner died while a step wrote in place, so the user's edits after that are in it too. */
  how: 'landing' | 'write' | 'cut-short' | 'apply';
  /** For work that version 1 applied, only its ref is known. */
  trees: Trees | { ref: string };
  /** How one that was cut short began. */
  write?: Write;
  /** Where work that was applied came from. */
  ref?: string;
  /** Its step is finished, so a resume relies on it. */
  finished: boolean;
  undone: boolean;
}

export class CheckoutHistory {
  /** The checkout when the run first looked at it. */
  firstTree?: string;
  /** In the order in which they were made. */
  readonly changes: CheckoutChange[] = [];
  /** Where a step was writing when the runner died, until the journal holds a later tree. */
  cutShort?: Write;
  /** Some step has written in the user's checkout, so it may have changed files that no snapshot holds. */
  wroteInPlace = false;
  /** The entry of each step's latest landing. */
  readonly landings = new Map<string, number>();
  /** The refs that `apply` has landed. */
  readonly applied = new Set<string>();
  /** The changes of each step that has written in place, and has not ended since. */
  readonly #unended = new Map<string, CheckoutChange[]>();
  readonly #writing = new Map<string, Write>();
  readonly #halfEdited = new Set<string>();
  #seq = 0;
  #session = 0;
  readonly #kept = new Map<string, EntryOf<'kept'>[]>();

  /** The kept work that is still worth offering, oldest first. */
  get kept(): EntryOf<'kept'>[] {
    return [...this.#kept.values()].flat().sort((a, b) => a.seq - b.seq);
  }

  /** Whether a step that did not finish may have written this file. */
  isHalfEdited(file: string): boolean {
    return this.#unended.size > 0 || this.#halfEdited.has(file);
  }

  /** `began`: the entry at which the entry's step, or else the session, last started. */
  add(entry: Entry, began: number): void {
    this.#seq = entry.seq;
    switch (entry.type) {
      case 'session':
        this.#session = entry.seq;
        break;
      case 'fork':
        this.firstTree ??= entry.base;
        break;
      case 'write':
        this.#saw(entry.base);
        this.wroteInPlace = true;
        this.#writing.set(entry.path, { path: entry.path, base: entry.base, time: entry.time, session: this.#session });
        this.#unended.set(entry.path, []);
        break;
      case 'change':
        if (!entry.inWorktree) this.#changed(entry);
        break;
      case 'escalate':
        // What the rung below has done is no longer offered.
        this.#dropKept(
          entry.rung > 2 ? childPath(entry.path, { type: 'rung', number: entry.rung - 1 }) : entry.path,
          entry.seq,
        );
        break;
      case 'step.end':
        this.#ended(entry);
        if (entry.outcome.status === 'succeeded') this.#dropKept(entry.path, began);
        break;
      case 'end':
        if (entry.status === 'succeeded') this.#dropKept(ROOT, began);
        break;
      case 'kept': {
        const others = this.#dropKept(entry.path, began).filter(({ ref }) => !ref || ref !== entry.ref);
        this.#kept.set(entry.path, [...others, entry]);
        break;
      }
      case 'apply':
        if (entry.change) this.#saw(entry.change.base);
        this.applied.add(entry.ref);
        this.#push(entry.path, 'apply', entry.change ?? { ref: entry.ref }).ref = entry.ref;
        break;
      case 'undo':
        if (entry.of) this.#unapplied(entry.of);
        else this.#undone();
        break;
      case 'restore':
        for (const change of this.changes) change.undone &&= !change.finished;
    }
  }

  /** The process that ran the steps is gone. */
  endSession(): void {
    for (const write of this.#writing.values()) this.cutShort ??= write;
    this.#writing.clear();
  }

  #push(path: string, how: CheckoutChange['how'], trees: CheckoutChange['trees']): CheckoutChange {
    const change: CheckoutChange = { path, seq: this.#seq, how, trees, finished: how === 'landing', undone: false };
    if ('ref' in trees || trees.base !== trees.tree) this.changes.push(change);
    return change;
  }

  #saw(tree: string): void {
    this.firstTree ??= tree;
    const write = this.cutShort;
    if (write) this.#push(write.path, 'cut-short', { base: write.base, tree }).write = write;
    this.cutShort = undefined;
  }

  #undone(): void {
    this.cutShort = undefined;
    for (const change of this.changes) change.undone = true;
  }

  #unapplied(entries: number[]): void {
    for (const change of this.changes.filter(({ seq }) => entries.includes(seq))) {
      change.undone = true;
      const stands = this.changes.some(({ ref, undone }) => ref === change.ref && !undone);
      if (change.ref && !stands) this.applied.delete(change.ref);
    }
  }

  #changed({ path, base, tree, landing, cancels, seq }: EntryOf<'change'>): void {
    this.#saw(base);
    if (cancels) {
      // A group of landings is cancelled last first.
      this.changes.pop();
      this.landings.delete(path);
    } else if (landing) {
      this.#push(path, 'landing', { base, tree });
      this.landings.set(path, seq);
    } else {
      const change = this.#push(path, 'write', { base, tree });
      this.#writing.delete(path);
      this.#unended.get(path)?.push(change);
    }
  }

  #ended({ path, outcome }: EntryOf<'step.end'>): void {
    const changes = this.#unended.get(path);
    if (!changes) return;
    this.#unended.delete(path);
    const finished = outcome.status === 'succeeded' || outcome.status === 'rejected' || outcome.tolerated === true;
    for (const change of changes) change.finished = finished;
    if (!finished) for (const file of outcome.edits?.files ?? []) this.#halfEdited.add(file);
  }

  /** Work from before a step last started is stale once the step has new work to show. Its ref stays. */
  #dropKept(path: string, began: number): EntryOf<'kept'>[] {
    const standing = this.#kept.get(path)?.filter(({ seq, ref }) => seq > began || !ref);
    if (standing) this.#kept.set(path, standing);
    return standing ?? [];
  }
}
