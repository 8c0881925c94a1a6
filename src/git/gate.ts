import { EventEmitter, once } from 'node:events';
import pLimit from 'p-limit';
import { withLock } from '../process/lock.ts';
import type { Files } from './files.ts';
import type { Change } from './types.ts';

/** Orders the snapshots, the writers and the landings of one checkout. */
export class Gate {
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

  private async look(): Promise<string> {
    const began = ++this.clock;
    this.latest = { began, tree: await this.files.snapshot() };
    return this.latest.tree;
  }

  /** Calls that wait together share a look, which began after all of them. */
  snapshot(): Promise<string> {
    const asked = ++this.clock;
    return this.turn(() =>
      this.latest && this.latest.began > asked ? this.latest.tree : this.locked(() => this.look()),
    );
  }

  write(): Promise<() => void> {
    return this.turn(() => {
      let held = true;
      this.writers++;
      return () => {
        if (held && --this.writers === 0) this.events.emit('free');
        held = false;
      };
    });
  }

  /** Runs `work` on the tree of the checkout, once nothing else is writing or reading it. */
  async alone<T>(work: (current: string) => Promise<T>): Promise<T> {
    for (;;) {
      if (this.writers > 0) await once(this.events, 'free');
      const done = await this.turn(async () =>
        this.writers > 0 ? undefined : { value: await this.locked(async () => work(await this.look())) },
      );
      if (done) return done.value;
    }
  }

  /** As `alone`, without waiting for writers. */
  now<T>(work: (current: string) => Promise<T>): Promise<T> {
    return this.turn(() => this.locked(async () => work(await this.look())));
  }

  /** As `Files.apply`. Only within `alone` or `now`. */
  async apply(change: Change): Promise<boolean> {
    const { latest } = this;
    this.latest = undefined;
    const applied = await this.files.apply(change);
    if (applied && latest) this.latest = { ...latest, tree: change.tree };
    return applied;
  }
}
