import { readdirSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { createContext, Script } from 'node:vm';
import ignore from 'ignore';
import picomatch from 'picomatch';
import { isInside } from '../../core/files.ts';
import type { Host } from '../types.ts';
import { readable } from './paths.ts';
import { linesOf, readText } from './read.ts';
import type { Run } from './tool.ts';

const MOST = 500;
const LONGEST_LINE = 300;
const BATCH_SIZE = 2 ** 20;

/** A rule says whether a .gitignore file ignores a path (true), takes it back (false), or says nothing. */
type Rule = (path: string, isFolder: boolean) => boolean | undefined;

function rulesIn(folder: string, host: Host): Rule[] {
  let rules: ignore.Ignore;
  try {
    rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(readText(host, join(folder, '.gitignore')));
  } catch {
    return [];
  }
  const rule: Rule = (path, isFolder) => {
    const { ignored, unignored } = rules.test(relative(folder, path) + (isFolder ? '/' : ''));
    return ignored || (unignored ? false : undefined);
  };
  return [rule];
}

/** The rules `above` come nearest first. Links are listed, and not followed. */
async function* filesIn(folder: string, above: Rule[], host: Host): AsyncGenerator<string> {
  host.signal.throwIfAborted();
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const rules = entries.some(({ name }) => name === '.gitignore') ? [...rulesIn(folder, host), ...above] : above;
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name === '.git' || entry.name === 'node_modules') continue;
    const path = join(folder, entry.name);
    if (rules.map((rule) => rule(path, entry.isDirectory())).find((verdict) => verdict !== undefined)) continue;
    if (entry.isDirectory()) yield* filesIn(path, rules, host);
    else yield path;
  }
}

/** Yields the files under a folder that match a glob and are not ignored, as the agent would name them. */
async function* walk(host: Host, path: string, glob = '*'): AsyncGenerator<string> {
  const start = readable(host, path);
  const stats = statSync(start, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${path} does not exist`);
  if (!stats.isDirectory()) return yield path;

  const root = readable(host, host.folders.root);
  const cwd = readable(host, '.');
  const above: Rule[] = [];
  for (let folder = start; folder !== root && isInside(root, folder); folder = dirname(folder)) {
    // An ignored folder is searched when it is asked for by name.
    above.push(...rulesIn(dirname(folder), host).filter((rule) => !rule(start, true)));
  }
  const matches = picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
  for await (const file of filesIn(start, above, host)) {
    const name = relative(cwd, file);
    if (matches(relative(start, file)) || matches(name)) yield name;
  }
}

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
    found.push(`${file}:${index + 1}:${shown}`);
    if (found.length > MOST) break;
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
