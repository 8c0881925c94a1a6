import type { Checkout, Repo } from '../git/types.ts';
import type { Event } from '../journal/events.ts';
import { lastEntry, type RunState } from '../journal/records.ts';

/** Saves under refs the work that was waiting to land when its run was killed. */
export async function keepWaiting({ id, steps }: RunState, repo: Repo): Promise<void> {
  for (const step of steps.values()) {
    const waiting = lastEntry(step, 'result');
    const [change] = waiting?.outcome.edits?.changes ?? [];
    if (!waiting || !change || waiting.seq < (lastEntry(step, 'step.end')?.seq ?? 0)) continue;
    if (await repo.has([change])) await repo.keep(id, step.path, change);
  }
}

/** Cancels the landings that were on record when their run was killed, but had not been made. */
export async function cancelUnmade(state: RunState, checkout: Checkout, commit: (event: Event) => void): Promise<void> {
  const { Intent } = await import('../git/intent.ts');
  const { changes } = state.checkout;
  const hasEnded = (path: string, seq: number) => (lastEntry(state.steps.get(path), 'step.end')?.seq ?? 0) > seq;
  const group = [];
  for (const { path, seq, how, trees, undone } of changes.toReversed()) {
    if (how !== 'landing' || 'ref' in trees || undone || hasEnded(path, seq)) return;
    group.push({ path, base: trees.tree, tree: trees.base });
    const intent = new Intent(checkout.repo.location.gitDir, trees.base);
    if (!intent.isUnmet) continue;
    // A snapshot takes back what was half done. If some of that has to stay, it drops the intent.
    await checkout.snapshot();
    if (!intent.isUnmet) return;
    for (const reverse of group) commit({ type: 'change', landing: true, cancels: true, ...reverse });
    intent.drop();
    return;
  }
}
