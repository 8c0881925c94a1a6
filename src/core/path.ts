/**
 * A step's path names it in the journal, in views and in commands, and stays the same across resumes:
 * `port[src/a.js]/check#2~1`. An item may hold any character, so a path can be taken apart only beside its parent's.
 */

export type Segment =
  | { type: 'step'; id: string }
  | { type: 'item'; label: string }
  | { type: 'round'; number: number }
  | { type: 'attempt'; number: number }
  /** An agent's `escalate` takes over. The agent itself is the first rung, and has the step's own path. */
  | { type: 'rung'; number: number }
  /** An agent that the runner itself calls in. */
  | { type: 'helper'; role: 'judge' | 'resolve' };

/** The path of the run itself. */
export const ROOT = '';

/** The name that a step's work is kept under. */
export const keptName = (path: string): string => path || '(run)';

export function childPath(parent: string, segment: Segment): string {
  switch (segment.type) {
    case 'step':
      return parent === ROOT ? segment.id : `${parent}/${segment.id}`;
    case 'item':
      return `${parent}[${segment.label}]`;
    case 'round':
      return `${parent}#${segment.number}`;
    case 'attempt':
      return `${parent}~${segment.number}`;
    case 'rung':
      return `${parent}^${segment.number}`;
    case 'helper':
      return `${parent}~${segment.role}`;
  }
}

export const printPath = (segments: Segment[]): string => segments.reduce(childPath, ROOT);

/** The segment that `path` adds to its parent's. */
export function segmentOf(path: string, parent = ROOT): Segment {
  if (parent === ROOT) return { type: 'step', id: path };
  const mark = path[parent.length];
  const rest = path.slice(parent.length + 1);
  if (mark === '[') return { type: 'item', label: rest.slice(0, -1) };
  if (mark === '#') return { type: 'round', number: Number(rest) };
  if (mark === '^') return { type: 'rung', number: Number(rest) };
  if (mark !== '~') return { type: 'step', id: rest };
  return rest === 'judge' || rest === 'resolve'
    ? { type: 'helper', role: rest }
    : { type: 'attempt', number: Number(rest) };
}

/** Whether `path` is `outer`, or lies inside it. */
export const isWithin = (outer: string, path: string): boolean =>
  outer === ROOT || (path.startsWith(outer) && /^$|^[/[#~^]/.test(path.slice(outer.length)));

/** A round, an attempt or a rung does the work of its step once more. */
export const isRepeat = ({ type }: Segment): boolean => type === 'round' || type === 'attempt' || type === 'rung';

/** The path that a piece of work has in every round and attempt. */
export const workPath = (segments: Segment[]): string => printPath(segments.filter((segment) => !isRepeat(segment)));
