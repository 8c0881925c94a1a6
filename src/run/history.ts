import type { Amount } from '../core/usage.ts';
import { amountOf } from '../core/usage.ts';
import type { Change } from '../git/types.ts';
import type { Entry } from '../journal/events.ts';
import type { EntryOf } from '../journal/state.ts';
import { both, NOTHING } from '../models/ledger.ts';

type Keyed = 'step.end' | 'result' | 'decision';

/** Whether `path` is `outer`, or a part, an item, a round or an attempt of it. */
const isWithin = (outer: string, path: string): boolean =>
  outer === '' || (path.startsWith(outer) && /^$|^[/[#~]/.test(path.slice(outer.length)));

/** What earlier sessions of a run did, as its steps ask for it. */
export class History {
  /** The list of each `each`, by key and path. This session adds to them. */
  readonly lists = new Map<string, unknown[]>();
  readonly #keyed = new Map<string, Entry[]>();
  readonly #usage: EntryOf<'usage'>[] = [];
  readonly #landings = new Map<string, number>();
  readonly #paused = new Map<string, string | undefined>();
  readonly #origins = new Map<string, EntryOf<'origin'>>();
  readonly #order = new Map<string, number>();

  constructor(private readonly entries: Entry[]) {
    for (const entry of entries) {
      if (entry.type === 'items') this.lists.set(entry.key + entry.path, entry.items);
      else if ('key' in entry) {
        const name = `${entry.type} ${entry.key} ${entry.path}`;
        this.#keyed.set(name, [...(this.#keyed.get(name) ?? []), entry]);
      }
      if (entry.type === 'usage') this.#usage.push(entry);
      if (entry.type === 'change' && entry.landing) this.#landings.set(entry.path, entry.cancels ? 0 : entry.seq);
      if (entry.type === 'origin') this.#origins.set(entry.path, entry);
      if (entry.type === 'step.end') {
        this.#origins.delete(entry.path);
        this.#paused.set(entry.path, entry.outcome.asked);
        for (const change of entry.outcome.changes ?? []) this.made(change);
      }
    }
  }

  all<T extends Keyed>(type: T, path: string, key: string): EntryOf<T>[] {
    return (this.#keyed.size ? (this.#keyed.get(`${type} ${key} ${path}`) ?? []) : []) as EntryOf<T>[];
  }

  /** Whether the step, or one around it, landed in the user's checkout after line `seq`. */
  landed(path: string, seq: number): boolean {
    const around = [...path.matchAll(/^|[/[#~]|$/g)].map(({ index }) => path.slice(0, index));
    return around.some((outer) => (this.#landings.get(outer) ?? 0) > seq);
  }

  /** The tree that the step started from, if it was still at work when its runner died. */
  originOf(path: string, key: string): string | undefined {
    const origin = this.#origins.get(path);
    return origin?.key === key ? origin.base : undefined;
  }

  /** The key of the question at which this step paused. Given once only, so that one answer is used once. */
  takePause(path: string): string | undefined {
    const asked = this.#paused.get(path);
    this.#paused.delete(path);
    return asked;
  }

  spent(path: string): Amount {
    return this.#usage
      .filter((entry) => isWithin(path, entry.path))
      .reduce((sum, { usage }) => both((c) => sum[c] + amountOf(usage)[c]), NOTHING);
  }

  /** Milliseconds that the step, or the whole run, has worked. The time between sessions is left out. */
  worked(path: string): number {
    let [total, previous, active] = [0, 0, path === ''];
    for (const entry of this.entries) {
      if (entry.type === 'session') active = path === '';
      else if (active && previous && entry.type !== 'decision') total += entry.time - previous;
      if ('id' in entry && 'path' in entry && entry.path === path) active = entry.type === 'step.start';
      previous = entry.time;
    }
    return total;
  }

  /** Notes that a change was made, so that changes can be put in the order in which they happened. */
  made({ base, tree }: Change): Change {
    if (!this.#order.has(base + tree)) this.#order.set(base + tree, this.#order.size);
    return { base, tree };
  }

  inOrder(changes: Change[]): Change[] {
    const place = ({ base, tree }: Change): number => this.#order.get(base + tree) ?? 0;
    return changes.toSorted((a, b) => place(a) - place(b));
  }
}
