import type { Change, Checkout } from '../git/types.ts';
import { prompt } from '../language/prompts.ts';
import type { Agent, Node } from '../plan/types.ts';
import type { Conflict } from './modifiers/land.ts';
import { partOf, record } from './modifiers/record.ts';
import { endedBy, failed, seen } from './outcome.ts';
import { contextOf, errand, taskOf } from './steps/agent.ts';
import type { Context, Done, Handler } from './types.ts';

/** Has an agent settle a conflict, in a worktree that holds the merge with its markers. Gives the work to land. */
export async function resolveConflict(
  agent: Agent,
  node: Node,
  work: Done,
  conflict: Conflict,
  context: Context,
  next: Handler,
): Promise<Done> {
  const checkout = context.workspace.checkout as Checkout;
  const base = await checkout.snapshot();
  const { tree, conflicts } = await checkout.repo.merge(work.pending as Change, base);
  const unresolved: Done = { ...work, pending: undefined, unlanded: true };
  // An ignored file in the way is in no worktree, so no agent can deal with it.
  if (conflicts.length === 0 && conflict.files.length > 0) return unresolved;

  const task = node.kind === 'agent' ? taskOf(node, context) : '';
  const text = prompt('resolve', { task, conflicts, reason: conflict.reason, step: contextOf(node.id, seen(work)) });
  const step: Node = { ...errand(agent, text), isolate: 'written', verify: node.verify, retries: node.retries };
  const part = partOf({ ...context, role: 'resolve', feedback: undefined, start: { base, tree } }, '~resolve');
  const done = await record(next)(step, {
    ...part,
    info: { ...part.info, kind: 'agent', agent: agent.name, findings: undefined },
  });

  const { pending, diff, files } = done;
  if (done.status !== 'succeeded') return { ...unresolved, ...endedBy(`${conflict.reason}; ${agent.name}`, done) };
  const markers = (diff = ''): number => diff.match(/^\+(<{7}|>{7})( |\r?$)/gm)?.length ?? 0;
  if ((pending?.tree ?? base) === tree || markers(diff) > markers(work.diff)) {
    return failed(`${conflict.reason}, and ${agent.name} did not resolve it`, unresolved);
  }
  return { ...work, status: 'succeeded', reason: undefined, pending, diff, files };
}
