import { after, awake } from '../process/suspension.ts';

/** The time that a run has worked. It stands still while the run is suspended, or only waits for a person. */
export class Clock {
  #counts = { working: 0, asking: 0 };
  #elapsed = 0;
  #since = awake();

  #now(): number {
    const paused = this.#counts.asking > 0 && this.#counts.working === 0;
    const time = awake();
    if (!paused) this.#elapsed += time - this.#since;
    this.#since = time;
    return this.#elapsed;
  }

  async during<T>(state: 'working' | 'asking', work: () => Promise<T>): Promise<T> {
    this.#now();
    this.#counts[state]++;
    try {
      return await work();
    } finally {
      this.#now();
      this.#counts[state]--;
    }
  }

  /** Calls `expire` after `ms` of this clock. Gives a function that cancels it. */
  after(ms: number, expire: () => void): () => void {
    return after(ms, expire, () => this.#now());
  }
}

const UNITS = Object.entries({ h: 3_600_000, m: 60_000, s: 1000 });

/** A duration as a team file would have it. */
export function showDuration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}
