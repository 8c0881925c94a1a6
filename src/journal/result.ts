import type { Contribution } from './events.ts';
import { flatten, type RunState, type RunStatus, type StepStatus } from './state.ts';

export interface RunResult {
  id: string;
  team: string;
  status: RunStatus;
  /** Why it did not succeed. */
  reason?: string;
  text: string;
  contributions: Contribution[];
  /** In the order of the plan, each followed by the steps, items, rounds or attempts inside it. */
  steps: { id: string; path: string; status: StepStatus; output: unknown; reason?: string; cached?: boolean }[];
  /** `costUsd` is null if any part of it is unknown. `knownUsd` is then the part that is known, if there is one. */
  usage: { inputTokens: number; outputTokens: number; costUsd: number | null; knownUsd?: number };
  /** What the run changed in the checkout, or on `branch`. */
  files: string[];
  branch?: string;
  /** The answers came from a script, not a model. */
  scripted?: boolean;
  sandbox?: 'bubblewrap' | 'none';
  /** Work that did not land. */
  kept?: { path: string; files: string[]; ref?: string; worktree?: string }[];
}

/** The fields that have a value. */
const present = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** What `--json` prints and the library returns. */
export function resultOf(state: RunState): RunResult {
  const { id, team, status, end } = state;
  const { inputTokens, outputTokens, costUsd, knownUsd } = state.usage;
  const kept = state.kept.map(({ path, files, ref, worktree }) => present({ path, files, ref, worktree }));
  return present({
    id,
    team,
    status,
    reason: end?.reason,
    text: end?.text ?? '',
    contributions: end?.contributions ?? [],
    steps: flatten(state.top).map(({ id, path, status, outcome }) =>
      present({ id, path, status, output: outcome?.output ?? null, reason: outcome?.reason, cached: outcome?.cached }),
    ),
    usage: present({ inputTokens, outputTokens, costUsd, knownUsd: (costUsd === null && knownUsd) || undefined }),
    files: end?.files ?? [],
    branch: end?.branch,
    scripted: state.scripted || undefined,
    sandbox: state.session?.sandbox,
    kept: kept.length ? kept : undefined,
  });
}
