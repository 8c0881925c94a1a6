import type { Checkout } from '../git/types.ts';
import { Slots } from './slots.ts';
import type { Step } from './step.ts';

const seats = new WeakMap<Checkout, Slots>();

/** A step that waits for its check holds a worktree and no slot. A few more worktrees than slots keep those at work. */
export const seatsFor = (slots: number): number => slots + Math.floor(slots / 4);

/** Each workspace has its own, so that a step never waits for a seat that one around it holds. */
export function seatsOf({ context }: Step): Slots {
  const checkout = context.workspace.checkout as Checkout;
  const own = seats.get(checkout) ?? new Slots(seatsFor(context.slots.outermost.size));
  seats.set(checkout, own);
  return own;
}
