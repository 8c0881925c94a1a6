export { clearWorktrees, type Leftover } from './leftovers.ts';
export { openCheckout } from './open.ts';
export { applyPatch } from './patch.ts';
export { checkSettings, leftOutOf } from './provide.ts';
