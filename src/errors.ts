/** A mistake that the user can put right. It is shown as its message alone, never as a stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
