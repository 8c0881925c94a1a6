import { OUTPUT_LIMIT } from './output.ts';
import { linesOf, readText } from './text.ts';
import type { Run } from './types.ts';

/** Leaves room for the note on how to go on. */
const PAGE = OUTPUT_LIMIT - 200;

export const read: Run<{ path: string; offset?: number; limit?: number; column?: number }> = (input, host) => {
  const { path, offset = 1, limit = 2000, column = 1 } = input;
  const lines = linesOf(readText(host, path));
  if (lines.length === 0) return '(empty file)';
  if (offset > lines.length) throw new Error(`${path} has only ${lines.length} lines`);

  const first = (lines[offset - 1] as string).slice(column - 1);
  if (first.length > PAGE) {
    return `${offset}\t${first.slice(0, PAGE)}\n[The line goes on: read with offset ${offset} and column ${column + PAGE}.]`;
  }
  let page = `${offset}\t${first}`;
  let next = offset + 1;
  for (; next <= lines.length && next < offset + limit; next++) {
    const line = `\n${next}\t${lines[next - 1]}`;
    if (page.length + line.length > PAGE) break;
    page += line;
  }
  return next > lines.length ? page : `${page}\n[The file has ${lines.length} lines: read on with offset ${next}.]`;
};
