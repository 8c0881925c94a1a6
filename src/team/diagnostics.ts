import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { UserError } from '../core/errors.ts';

export interface Position {
  file: string;
  line: number;
  column: number;
}

/** `line` is 0 for what no file holds, such as a flag; `file` then says what it was. */
export interface Diagnostic extends Position {
  message: string;
}

const MOST_SHOWN = 50;
const WIDTH = 120;

/** Gives a path as the user would type it from here. */
export function shown(file: string): string {
  const path = file.startsWith('/') ? relative(process.cwd(), file) : file;
  return path.startsWith('../../..') ? file : path;
}

/** Gives text from a file, with nothing that a terminal would act on. */
const printable = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, ' ');

function linesOf(file: string): string[] {
  try {
    return new TextDecoder().decode(readFileSync(file)).split(/\r\n?|\n/);
  } catch {
    return [];
  }
}

function format(diagnostics: Diagnostic[]): string {
  const files = new Map<string, string[]>();
  const blocks = diagnostics.slice(0, MOST_SHOWN).map(({ file, line, column, message }) => {
    if (!line) return `${shown(file)}: ${message}`;
    if (!files.has(file)) files.set(file, linesOf(file));
    const from = column > WIDTH ? column - WIDTH / 2 : 0;
    const text = files.get(file)?.[line - 1]?.slice(from, from + WIDTH) ?? '';
    const gutter = ' '.repeat(String(line).length);
    const excerpt = text.trim() && `\n  ${line} | ${text.trimEnd()}\n  ${gutter} | ${'^'.padStart(column - from)}`;
    return `${shown(file)}:${line}:${column}: ${message}${excerpt}`;
  });
  if (diagnostics.length > MOST_SHOWN) blocks.push(`Only the first ${MOST_SHOWN} errors are shown.`);
  return printable(blocks.join('\n'));
}

/**
 * This error lists every mistake found in a team, or in another file of ours, once each and in the order of the files.
 */
export class InvalidTeam extends UserError {
  override name = 'InvalidTeam';
  readonly diagnostics: Diagnostic[];

  constructor(found: Diagnostic[]) {
    const files = [...new Set(found.map(({ file }) => file))];
    const diagnostics = [...new Map(found.map((one) => [JSON.stringify(one), one])).values()].sort(
      (a, b) => files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line || a.column - b.column,
    );
    super(format(diagnostics));
    this.diagnostics = diagnostics;
  }
}
