import { inspect } from 'node:util';

/** A mistake that the user can put right. It is shown as its message alone, never as a stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

/** An expression of the team's cannot be evaluated on what its steps gave. */
export class ExpressionError extends UserError {}

/** A caller's code may throw anything, such as a plain `{ status, message }`. */
export function messageOf(error: unknown): string {
  const { message } = Object(error);
  return typeof message === 'string' ? message : typeof error === 'string' ? error : inspect(error);
}
