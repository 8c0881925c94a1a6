import { readdirSync } from 'node:fs';
import { createContext, Script } from 'node:vm';
import { readable } from './paths.ts';
import { linesOf, readText } from './text.ts';
import type { Run } from './types.ts';
import { walk } from './walk.ts';

const MOST = 500;
const LONGEST_LINE = 300;
const BATCH_SIZE = 2 ** 20;

async function listed(found: AsyncIterable<string>): Promise<string> {
  const lines: string[] = [];
  for await (const line of found) {
    if (lines.length === MOST) return `${lines.join('\n')}\n[Only the first ${MOST}: narrow the pattern or the path.]`;
    lines.push(line);
  }
  return lines.join('\n') || 'No match.';
}

const CALL = new Script('work()');
const context = createContext();

/** A pattern can backtrack for ever, which would stop every agent in this process. */
function withDeadline<T>(work: () => T): T {
  try {
    return CALL.runInContext(Object.assign(context, { work }), { timeout: 2000 });
  } catch {
    throw new Error('the pattern takes too long to match; write a simpler one');
  } finally {
    context.work = undefined;
  }
}

function matchesIn({ file, text }: { file: string; text: string }, pattern: RegExp): string[] {
  const found: string[] = [];
  for (const [index, line] of linesOf(text).entries()) {
    const place = line.search(pattern);
    if (place < 0) continue;
    const start = Math.max(0, place - LONGEST_LINE / 3);
    const shown = line.length > LONGEST_LINE ? `…${line.slice(start, start + LONGEST_LINE)}…` : line;
    if (found.push(`${file}:${index + 1}:${shown}`) > MOST) break;
  }
  return found;
}

export const grep: Run<{ pattern: string; path?: string; glob?: string; ignore_case?: boolean }> = (input, host) => {
  const { path = '.' } = input;
  const pattern = new RegExp(input.pattern, input.ignore_case ? 'i' : '');
  // Each deadline costs a thread, so files share one.
  const batch: { file: string; text: string }[] = [];
  const search = (): string[] => withDeadline(() => batch.splice(0).flatMap((read) => matchesIn(read, pattern)));

  async function* matches(): AsyncGenerator<string> {
    let size = 0;
    for await (const file of walk(host, path, input.glob || undefined)) {
      try {
        const text = readText(host, file);
        batch.push({ file, text });
        size += text.length;
      } catch (error) {
        if (file === path) throw error;
      }
      if (size < BATCH_SIZE) continue;
      size = 0;
      yield* search();
    }
    yield* search();
  }
  return listed(matches());
};

export const find: Run<{ pattern: string; path?: string }> = ({ pattern, path = '.' }, host) =>
  listed(walk(host, path, pattern));

export const ls: Run<{ path?: string }> = ({ path = '.' }, host) =>
  readdirSync(readable(host, path), { withFileTypes: true })
    .filter(({ name }) => name !== '.git')
    .map((entry) => entry.name + (entry.isDirectory() ? '/' : ''))
    .sort()
    .join('\n') || '(empty folder)';
