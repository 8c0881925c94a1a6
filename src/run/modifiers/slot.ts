import type { Node } from '../../plan/types.ts';
import { interruption } from '../signals.ts';
import { Lease } from '../slots.ts';
import type { Context, Done, Modifier } from '../types.ts';

export const isLeaf = (node: Node): boolean => node.kind === 'agent' || node.kind === 'run';

/** Runs `work` while it holds what `take` gives. */
export const holding = (
  take: () => Promise<() => void>,
  context: Context,
  work: (context: Context) => Promise<Done>,
): Promise<Done> =>
  Lease.during(take, async (lease) =>
    context.signal.aborted ? interruption(context.signal) : work({ ...context, leases: [...context.leases, lease] }),
  );

/** A slot is always the first thing held, so a context that holds anything has one. */
export const withSlot = (context: Context, work: (context: Context) => Promise<Done>, urgent = false): Promise<Done> =>
  context.leases.length ? work(context) : holding(() => context.run.slots.take(context.signal, urgent), context, work);

/** Only leaves count against `concurrency`. One takes its slot before its worktree, so worktrees are as few. */
export const slot: Modifier = (next) => (node, context) =>
  isLeaf(node) ? withSlot(context, (inner) => next(node, inner)) : next(node, context);
