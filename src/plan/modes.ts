import { UserError } from '../core/errors.ts';
import type { Mode } from './types.ts';

/** From the narrowest to the widest. */
const MODES: Mode[] = ['plan', 'review', 'build', 'admin'];

export const narrower = (a: Mode, b: Mode = a): Mode => (MODES.indexOf(a) < MODES.indexOf(b) ? a : b);

export function parseMode(text: string): Mode {
  const mode = MODES.find((mode) => mode === text.toLowerCase());
  if (!mode) throw new UserError(`"${text}" is not a mode; use plan, build, review or admin`);
  return mode;
}
