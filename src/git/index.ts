export { applyPatch } from './files.ts';
export { clearWorktrees, type Leftover } from './leftovers.ts';
export { openCheckout } from './open.ts';
export { checkSettings, leftOutOf } from './provide.ts';
