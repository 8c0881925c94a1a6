import type { RunResult } from '../api.js';
import { flatten, type RunState } from '../journal/records.ts';

/** The fields that have a value. */
const present = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** What `--json` prints and the library returns. */
export function resultOf(state: RunState): RunResult {
  const { id, team, status, end } = state;
  const { inputTokens, outputTokens, costUsd, knownUsd, estimatedUsd } = state.usage;
  const kept = state.checkout.kept.map(({ path, files, ref, worktree }) => present({ path, files, ref, worktree }));
  return present({
    id,
    team,
    status,
    reason: end?.reason,
    text: end?.text ?? '',
    contributions: end?.contributions ?? [],
    steps: flatten(state.top).map(({ id, path, status, outcome, cached, branches }) =>
      present({
        id,
        path,
        status,
        output: outcome?.output ?? null,
        reason: outcome?.reason,
        cached,
        branch: (branches && outcome?.branch?.name) || undefined,
      }),
    ),
    usage: present({
      inputTokens,
      outputTokens,
      costUsd,
      knownUsd: (costUsd === null && knownUsd) || undefined,
      estimatedUsd: estimatedUsd || undefined,
    }),
    files: end?.files ?? [],
    branch: state.branch?.name,
    scripted: state.scripted || undefined,
    sandbox: state.session?.sandbox,
    kept: kept.length ? kept : undefined,
  });
}
