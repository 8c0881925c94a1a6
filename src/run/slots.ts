type Release = () => void;

interface Waiter {
  signal: AbortSignal;
  wake(release: Release): void;
}

/** A limit on how many may work at once. The urgent go first, and among equals those who came first. */
export class Slots {
  #free: number;
  readonly #urgent = new Set<Waiter>();
  readonly #waiting = new Set<Waiter>();
  readonly #watched = new WeakSet<AbortSignal>();

  constructor(size: number) {
    this.#free = size;
  }

  #wake(waiter: Waiter, release: Release): void {
    this.#urgent.delete(waiter);
    this.#waiting.delete(waiter);
    waiter.wake(release);
  }

  readonly #release = (): void => {
    const [next] = this.#urgent.size ? this.#urgent : this.#waiting;
    if (next) this.#wake(next, this.#release);
    else this.#free++;
  };

  /** Gives a function to call when done. If `signal` is aborted it returns at once, holding nothing. */
  async take(signal: AbortSignal, urgent = false): Promise<Release> {
    if (signal.aborted) return () => {};
    if (this.#free > 0) {
      this.#free--;
      return this.#release;
    }
    // One listener serves all who wait on a signal: adding thousands takes quadratic time.
    if (!this.#watched.has(signal)) {
      this.#watched.add(signal);
      signal.addEventListener('abort', () => {
        for (const waiter of [...this.#urgent, ...this.#waiting])
          if (waiter.signal === signal) this.#wake(waiter, () => {});
      });
    }
    return new Promise((wake) => (urgent ? this.#urgent : this.#waiting).add({ signal, wake }));
  }
}

/** Something held, which can be given back for a while. */
export class Lease {
  #release?: Release;
  #loans = 0;
  #ended = false;

  private constructor(private readonly take: () => Promise<Release>) {}

  static async during<T>(take: () => Promise<Release>, work: (lease: Lease) => Promise<T>): Promise<T> {
    const lease = new Lease(take);
    lease.#release = await take();
    try {
      return await work(lease);
    } finally {
      lease.#ended = true;
      lease.#give();
    }
  }

  #give(): void {
    this.#release?.();
    this.#release = undefined;
  }

  async lend<T>(work: () => Promise<T>): Promise<T> {
    this.#loans++;
    this.#give();
    try {
      return await work();
    } finally {
      if (--this.#loans === 0) {
        const release = await this.take();
        if (this.#loans > 0 || this.#ended || this.#release) release();
        else this.#release = release;
      }
    }
  }
}
