/**
 * Orders the snapshots, the writers and the landings of one checkout.
 *
 * - Snapshots and landings take turns, within this process and, given a lock, with other processes. So no snapshot sees
 *   half a landing.
 * - Any number of writers may hold the checkout at once. `exclusive` waits until there is none, and no writer starts
 *   while it works. Writers never wait for a landing that is itself waiting.
 */
import { EventEmitter, once } from 'node:events';
import pLimit from 'p-limit';
import { withLock } from '../process/lock.ts';
import type { Files } from './files.ts';
import type { Change } from './types.ts';

export class Access {
  private readonly turn = pLimit(1);
  private readonly events = new EventEmitter();
  private writers = 0;
  private clock = 0;
  private latest?: { tree: string; began: number };

  constructor(
    readonly files: Files,
    /** The lock, for a checkout that other runs may use too. */
    private readonly lock?: string,
  ) {}

  private locked<T>(work: () => Promise<T>): Promise<T> {
    return this.lock ? withLock(this.lock, work) : work();
  }

  private async takeSnapshot(): Promise<string> {
    const began = ++this.clock;
    this.latest = { began, tree: await this.files.snapshot() };
    return this.latest.tree;
  }

  /** Calls that wait together share one snapshot, which began after all of them. */
  snapshot(): Promise<string> {
    const asked = ++this.clock;
    return this.turn(() =>
      this.latest && this.latest.began > asked ? this.latest.tree : this.locked(() => this.takeSnapshot()),
    );
  }

  async cover(_changes: Change[]): Promise<void> {}

  write(): Promise<() => void> {
    return this.turn(() => {
      let held = true;
      this.writers++;
      return () => {
        if (!held) return;
        held = false;
        this.writers--;
        if (this.writers === 0) this.events.emit('free');
      };
    });
  }

  /** Runs `work` on the tree of the checkout, once nothing else is writing or reading it. */
  async exclusive<T>(work: (current: string) => Promise<T>): Promise<T> {
    for (;;) {
      if (this.writers > 0) await once(this.events, 'free');
      const done = await this.turn(async () =>
        this.writers > 0 ? undefined : { value: await this.locked(async () => work(await this.takeSnapshot())) },
      );
      if (done) return done.value;
    }
  }

  /** Works as `exclusive` does, but does not wait for writers. */
  besideWriters<T>(work: (current: string) => Promise<T>): Promise<T> {
    return this.turn(() => this.locked(async () => work(await this.takeSnapshot())));
  }

  /** Calls `Files.apply`. It may be called only within `exclusive` or `besideWriters`. */
  async apply(change: Change): Promise<boolean> {
    const { latest } = this;
    this.latest = undefined;
    const applied = await this.files.apply(change);
    if (applied && latest) this.latest = { ...latest, tree: change.tree };
    return applied;
  }
}
