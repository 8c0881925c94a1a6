import { after, awake } from '../process/suspension.ts';

/** The time that a run has worked. It stands still while the run is suspended, or only waits for a person or a quota. */
export class Clock {
  #counts = { working: 0, waiting: 0 };
  #elapsed = 0;
  #since = awake();

  now(): number {
    const paused = this.#counts.waiting > 0 && this.#counts.working === 0;
    const time = awake();
    if (!paused) this.#elapsed += time - this.#since;
    this.#since = time;
    return this.#elapsed;
  }

  async during<T>(state: 'working' | 'waiting', work: () => Promise<T>): Promise<T> {
    this.now();
    this.#counts[state]++;
    try {
      return await work();
    } finally {
      this.now();
      this.#counts[state]--;
    }
  }

  /** Calls `expire` after `ms` of this clock. Gives a function that cancels it. */
  after(ms: number, expire: () => void): () => void {
    return after(ms, expire, () => this.now());
  }
}

/** A timer on a run's clock, which can be held up or begun again. */
export class Timer {
  #left: number;
  #since = 0;
  #pauses = 0;
  #cancel?: () => void;
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly ms: number,
    private readonly expire: () => void,
  ) {
    this.#left = ms;
    this.#arm();
  }

  #arm(): void {
    this.#cancel?.();
    this.#since = this.clock.now();
    if (this.#pauses === 0 && !this.#closed) this.#cancel = this.clock.after(this.#left, this.expire);
  }

  /** Holds it up until the function that this gives is called. */
  pause(): () => void {
    if (this.#pauses++ === 0) this.#left -= this.clock.now() - this.#since;
    this.#cancel?.();
    return () => {
      this.#pauses--;
      this.#arm();
    };
  }

  restart(): void {
    this.#left = this.ms;
    this.#arm();
  }

  close(): void {
    this.#closed = true;
    this.#cancel?.();
  }
}

const UNITS = Object.entries({ h: 3_600_000, m: 60_000, s: 1000 });

/** A duration as a team file would have it. */
export function showDuration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}
