import type { Tally } from '../core/usage.ts';
import { childrenOf, flatten, type RunState, type RunStatus, type StepStatus } from './records.ts';

export interface Batch {
  path: string;
  kind: 'batch' | 'each';
  status: StepStatus;
  total: number;
  counts: Partial<Record<StepStatus, number>>;
  durationMs: number;
  usage?: Tally;
}

/** What the lists and totals need of a run: little enough to read for thousands at once. */
export interface Digest {
  id: string;
  team: string;
  status: RunStatus | 'damaged';
  /** What is wrong with a damaged run. */
  reason?: string;
  task?: string;
  scripted?: boolean;
  start: number;
  durationMs: number;
  /** The innermost ones. */
  steps: number;
  usage: Tally;
  /** `Details` as JSON, which a list of runs need not parse. */
  details: string;
}

interface Details {
  byAgent: [string, Tally][];
  byModel: [string, Tally][];
  batches: Batch[];
}

export const detailsOf = ({ details }: Digest): Details => JSON.parse(details);

export function digestOf(state: RunState): Digest {
  const steps = flatten(state.top);
  const batches = steps
    .filter((step) => step.items !== undefined || (step.kind === 'batch' && childrenOf(step).length > 0))
    .map((step): Batch => {
      const children = childrenOf(step);
      const total = step.items ?? children.length;
      const counts: Batch['counts'] = total > children.length ? { pending: total - children.length } : {};
      for (const { status } of children) counts[status] = (counts[status] ?? 0) + 1;
      const { path, status, usage, end = state.time, start = end } = step;
      const kind = step.items === undefined ? 'batch' : 'each';
      return { path, kind, status, total, counts, durationMs: end - start, usage };
    });
  return {
    id: state.id,
    team: state.team,
    status: state.status,
    task: state.source?.task?.slice(0, 200),
    scripted: state.scripted || undefined,
    start: state.start,
    durationMs: state.elapsed,
    steps: steps.filter(({ children }) => !children).length,
    usage: state.usage,
    details: JSON.stringify({ byAgent: [...state.byAgent], byModel: [...state.byModel], batches } satisfies Details),
  };
}
