import type { Diagnostic, Position } from './diagnostics.ts';

export type Key = string | number;

/** A span says where a value was written: the offsets of its key, start and end, and the entries within it. */
export interface Span {
  key?: number;
  start: number;
  end: number;
  /** This is a number or boolean as it was typed: `1.10`, not 1.1. */
  typed?: string;
  entries?: Map<string, Span>;
}

/** A source is a file, or an object that stands for one, with the mistakes found in it. */
export class Source {
  readonly file: string;
  readonly problems: Diagnostic[] = [];
  /** These are the paths of the maps and lists from which a wrong value was taken out. */
  readonly damaged = new Set<string>();
  text = '';
  span?: Span;
  #lines?: number[];

  constructor(file: string) {
    this.file = file;
  }

  position(offset: number): Position {
    this.#lines ??= [0, ...Array.from(this.text.matchAll(/\n/g), ({ index }) => index + 1)];
    let low = 0;
    let high = this.#lines.length;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lines[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return { file: this.file, line: low + 1, column: offset - (this.#lines[low] as number) + 1 };
  }

  error(offset: number, message: string): void {
    this.problems.push({ ...this.position(offset), message });
  }
}

/** A place is a value within a source. A path that leads to nothing points at the nearest value that is there. */
export class Place {
  readonly source: Source;
  readonly path: Key[];
  readonly span?: Span;

  constructor(source: Source, path: Key[] = [], span = source.span) {
    this.source = source;
    this.path = path;
    this.span = span;
  }

  at(key: Key): Place {
    return new Place(this.source, [...this.path, key], this.span?.entries?.get(String(key)) ?? this.span);
  }

  /** Gives the position of its key, or else of its value. */
  get position(): Position {
    return this.#position(this.span?.key ?? this.span?.start);
  }

  /** Something directly within it was wrong and has been reported, so what it lacks is no news. */
  get damaged(): boolean {
    return this.source.damaged.size > 0 && this.source.damaged.has(this.path.join('/'));
  }

  damage(): void {
    this.source.damaged.add(this.path.join('/'));
  }

  /** Reports a mistake in its value: at the text `near`, if the value holds it more than `skip` times. */
  error(message: string, near?: string, skip = 0): void {
    const { start, end } = this.span ?? {};
    const parts = near ? this.source.text.slice(start, end).split(near, skip + 2) : [];
    const within = parts.length > skip + 1 ? parts.slice(0, -1).join(near).length : 0;
    this.source.problems.push({ ...this.#position(start === undefined ? start : start + within), message });
  }

  keyError(message: string): void {
    this.source.problems.push({ ...this.position, message });
  }

  #position(offset: number | undefined): Position {
    if (offset !== undefined) return this.source.position(offset);
    const path = this.path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
    return { file: this.source.file + path, line: 0, column: 0 };
  }
}
