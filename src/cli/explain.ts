import { messageOf } from '../errors.ts';
import { plain } from '../report/text.ts';

/** An error as the command line shows it. `PANCODE_DEBUG=1` adds the stack. */
export function explain(error: unknown): string {
  const text = process.env.PANCODE_DEBUG && error instanceof Error ? error.stack : messageOf(error);
  return `pancode: ${plain(text ?? '')}\n`;
}
