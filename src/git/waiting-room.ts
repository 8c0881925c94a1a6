/** The landings that wait for the queue, and those that are known to be on their way. */
import { EventEmitter, once } from 'node:events';
import type { Landing } from './types.ts';

/** The milliseconds after one landing for which another with the same check is always waited for. */
const PAUSE = 200;

export class WaitingRoom<Request extends Landing & { ended?: boolean }> {
  /** How long the last check took, in milliseconds. */
  private lastCheck = 0;
  private requests: Request[] = [];
  private readonly expected = new Set<{ key: string }>();
  private readonly events = new EventEmitter();

  get isEmpty(): boolean {
    return this.requests.length === 0;
  }

  add(...requests: Request[]): void {
    this.requests.push(...requests);
    this.wake();
  }

  expect(key: string): () => void {
    const expectation = { key };
    this.expected.add(expectation);
    // The item that takes this one's place is expected first.
    return () =>
      setImmediate(() => {
        this.expected.delete(expectation);
        this.wake();
      });
  }

  noteCheck(ms: number): void {
    this.lastCheck = ms;
  }

  private wake(): void {
    this.events.emit('news');
  }

  /** Gives those that may go, once there are some, and no more that would share a check are worth waiting for. */
  async take(mayGo: (request: Request) => boolean): Promise<Request[]> {
    while (!this.requests.some(mayGo)) await once(this.events, 'news');
    const deadline = performance.now() + this.lastCheck / 2;
    while (this.requests.some((request) => mayGo(request) && this.awaitsCompany(request))) {
      const signal = AbortSignal.timeout(Math.round(Math.max(PAUSE, deadline - performance.now())));
      if (!(await once(this.events, 'news', { signal }).catch(() => undefined))) break;
    }
    const going = this.requests.filter(mayGo);
    this.requests = this.requests.filter((request) => !going.includes(request));
    return going;
  }

  private awaitsCompany({ verify, ended }: Request): boolean {
    if (!verify || ended) return false;
    const here = this.requests.filter((other) => other.verify?.key === verify.key);
    return [...this.expected].filter(({ key }) => key === verify.key).length > here.length;
  }
}
