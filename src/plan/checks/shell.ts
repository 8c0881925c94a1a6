/** Has bash parse a team's scripts. None of them is run. */
import { syntaxMistakes } from '../../process/bash.ts';
import type { Place, Source } from '../../team/place.ts';

interface Script {
  text: string;
  place: Place;
}

/** One line of bare words can be wrong only by beginning with a reserved word. */
const BARE_WORDS = /^[\w ./:=,@%+-]*\n?$/;
const RESERVED = /^ *(if|then|elif|else|fi|for|select|in|while|until|do|done|case|esac|function|coproc|time)\b/;

const scripts = new WeakMap<Source, Script[]>();

/** Keeps a script for `checkShell`. A list is a program and its arguments, which no shell reads. */
export function noteScript(text: string | string[] | undefined, place: Place): void {
  if (typeof text !== 'string' || text.includes('\0') || (BARE_WORDS.test(text) && !RESERVED.test(text))) return;
  const noted = scripts.get(place.source) ?? [];
  noted.push({ text, place });
  scripts.set(place.source, noted);
}

/** Reports the syntax errors in the scripts that were noted in `sources`. */
export function checkShell(sources: Iterable<Source>): void {
  const noted = [...sources].flatMap((source) => scripts.get(source) ?? []);
  const mistakes = syntaxMistakes(noted.map(({ text }) => text));
  for (const { text, place } of noted) {
    const mistake = mistakes.get(text);
    if (!mistake) continue;
    const lines = text.trimEnd().split('\n');
    const near = lines[mistake.line - 1]?.trim();
    const where = near && lines.length > 1 ? `line ${mistake.line} of this script` : 'this script';
    place.error(`bash cannot parse ${where}: ${mistake.reason}`, near);
  }
}
