const TOKEN = /\s*(?:([[{])|([\]}])|(")|[,:]|-?\d[\d.eE+-]*|true|false|null)/y;
const STRING_STOP = /["\\\n]/g;
/** This matches what follows a part of a larger value, which must be broken if the part was reached. */
const MORE = /\s*(?:,?\s*[\]}]|,\s*["[{])/y;
const LINE_END = /[ \t\r]*(?:```)?[ \t\r]*(?:\n|$)/y;
const SCALAR_LINE = /^[ \t]*(true|false|null|-?\d[\d.eE+-]*|".*")[ \t\r]*$/gm;

function matchesAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

function parse(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

/**
 * Gives the index after the quote that closes a string, or -1. One pattern for a whole string would overflow on a long
 * one.
 */
function endOfString(text: string, from: number): number {
  let stop = matchesAt(STRING_STOP, text, from);
  while (stop?.[0] === '\\') stop = matchesAt(STRING_STOP, text, stop.index + 2);
  return stop?.[0] === '"' ? stop.index + 1 : -1;
}

/** Finds where the run of JSON tokens that opens at `start` closes, or breaks off. */
function endOf(text: string, start: number): { end: number; closed: boolean } {
  let end = start;
  let depth = 0;
  do {
    const token = matchesAt(TOKEN, text, end);
    const next = token?.[3] ? endOfString(text, TOKEN.lastIndex) : TOKEN.lastIndex;
    if (!token || next < 0) break;
    end = next;
    depth += token[1] ? 1 : token[2] ? -1 : 0;
  } while (depth > 0);
  return { end, closed: depth === 0 };
}

/**
 * Finds the whole JSON values in a text, likeliest answer first: those that end a line before those within a sentence,
 * and later before earlier. It reads tokens in one pass, so fences and brackets inside strings do no harm.
 */
export function findJson(text: string): unknown[] {
  const whole = parse(text);
  if (whole.length) return whole;
  const apart: unknown[] = [];
  const inline: unknown[] = [];
  const scalars: unknown[] = [];
  const opener = /[[{]/g;
  for (let from = 0; from < text.length; ) {
    const start = matchesAt(opener, text, from)?.index ?? text.length;
    for (const [line] of text.slice(from, start).matchAll(SCALAR_LINE)) scalars.push(...parse(line));
    const { end, closed } = endOf(text, start);
    if (closed && end > start && !matchesAt(MORE, text, end)) {
      (matchesAt(LINE_END, text, end) ? apart : inline).push(...parse(text.slice(start, end)));
    }
    from = end;
  }
  return [...scalars, ...inline, ...apart].reverse();
}
