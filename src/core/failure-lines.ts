/** Picks the lines of a failed program's output that say what went wrong. Its last line is often only a banner. */
import { stripVTControlCharacters } from 'node:util';

const MOST = { read: 1_000_000, lines: 5, width: 300 };

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'));

const NOISE = anyOf(
  // Blank lines, rules and carets.
  /^[\s^~|=_.}\]─━-]*$|^⎯/,
  // Stack frames and quoted source.
  /^\s+at .*(:\d+|\))( \{)?$|^ ❯ |^[\s>\d]*[|│]/,
  /^Traceback \(most|^\s+File ".*", line \d+|^\S+\.py:\d+: in /,
  // Tests that passed.
  /^\s*(✓|✔|ok |PASS\b|--- PASS|# Subtest)| PASSED\b|\.\.\. ok$/,
  // Warnings and hints.
  /^(\S+ )?(warning|note|\w*Warning):|^npm (warn|notice)|^\(Use `node|^For more information/,
  // What a runtime or a task runner adds to any failure.
  /^Node\.js v|ELIFECYCLE|^npm error( A complete log.*)?$|^make.*(Error \d+|ing directory.*)$|^exit status \d+$/,
  /^FAIL$|^Ran all test suites|^={5}|^collect2: /,
  // Node's test runner counts more than failures, and lists the fields of each assertion.
  /^[#ℹ] (tests|suites|pass|cancelled|skipped|todo|duration_ms) [\d.]+$|^1\.\.\d+$/,
  /^\s+(code: 'ERR_ASSERTION'|name: 'AssertionError'|generatedMessage: |operator: ')/,
);

/** The heading of a failed test. An error before the first of these was only logged, by a test that may have passed. */
const FAILED_TEST = /^\s*(FAIL\b|--- FAIL|not ok )|^_{3,} \S.* _{3,}$|^---- .* stdout ----$/;

const ERROR = anyOf(
  /(Error|Exception)( \[\w+\])?:/,
  /(^|[\s:])(error|ERROR|fatal|FATAL|panic)(:|\[| TS\d| {2})|^npm error /,
  /^E {3}|panicked at|^\s*● |: (command )?not found$/,
  /^\s*\S+\.\w+:\d+(:|:\d+:?) /,
);

const linesOf = (text: string): string[] =>
  text
    .slice(-MOST.read)
    .split(/[\r\n]+/)
    .map((line) => stripVTControlCharacters(line.slice(0, 4 * MOST.width)).trimEnd())
    .filter(Boolean);

const lessNoise = (lines: string[]): string[] => lines.filter((line) => !NOISE.test(line));

/** The first error from the line `from` on, with what follows it. Later errors tend to be its effects. */
function errorIn(lines: string[], from: number): string[] | undefined {
  const at = lines.findIndex((line, i) => i >= from && ERROR.test(line));
  return at < 0 ? undefined : lines.slice(at, at + MOST.lines - 1);
}

function failedTestIn(lines: string[]): string[] | undefined {
  const at = lines.findIndex((line) => FAILED_TEST.test(line));
  const error = at < 0 ? undefined : errorIn(lines, at);
  return error && [lines[at] as string, ...error];
}

/** pytest draws a rule on both sides of a test's name. */
function shown(line: string): string {
  const bare = line.replace(/^_{3,} (.*) _{3,}$/, '$1');
  return bare.trim().slice(0, MOST.width);
}

/**
 * Gives the first failed test or error, and the line that the program ended on; or, if none is recognised, its last
 * lines. Mask secrets first, since part of one could no longer be found.
 */
export function failureLines(stderr: string, stdout = ''): string {
  const [allErr, allOut] = [linesOf(stderr), linesOf(stdout)];
  const [err, out] = [lessNoise(allErr), lessNoise(allOut)];
  const ending = [err, out, allErr].find((lines) => lines.length > 0) ?? allOut;
  const found = failedTestIn(err) ?? failedTestIn(out) ?? errorIn(err, 0) ?? errorIn(out, 0);
  const lines = found ? new Set([...found, ...ending.slice(-1)]) : ending.slice(-MOST.lines);
  return [...lines].map(shown).join('\n');
}
