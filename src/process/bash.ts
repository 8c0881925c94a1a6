/** Asks bash about scripts, without running them. If there is no bash, nothing is found wrong. */
import { spawnSync } from 'node:child_process';

export interface SyntaxMistake {
  reason: string;
  /** This counts from 1. At the end of the script it may lie past the last line. */
  line: number;
}

/**
 * Prints a dot for each script on stdin, up to the first that does not parse. `eval` parses a whole compound command
 * before it runs any of it, and then runs the `return` first. So this needs no process for each script.
 */
const SIFT = `
parses() { eval "return 0; { if :; then :
$1
fi; }"; }
while IFS= read -r -d '' script && parses "$script"; do printf .; done`;

/** It gets no variable but PATH, since `BASH_ENV` would make it run a file. */
const parser = (args: string[], input: string) =>
  spawnSync('bash', ['--norc', ...args], { input, encoding: 'utf8', env: { PATH: process.env.PATH }, timeout: 10_000 });

function mistakeIn(script: string): SyntaxMistake | undefined {
  // A script can turn on extended globs for its later lines, which bash would then accept.
  const options = /\b(extglob|source)\b|^\s*\. /m.test(script) ? ['-O', 'extglob'] : [];
  const { status, stderr } = parser([...options, '-n'], script);
  if (!status) return undefined;
  const complaint = stderr.split('\n').find((line) => !line.includes('warning: ')) ?? '';
  const [, line = 0, reason = complaint] = /line (\d+): (.*)/.exec(complaint) ?? [];
  return { reason: reason.replace(/^syntax error:? /, ''), line: Number(line) };
}

/** Gives the first mistake of each script that has one. No script may hold a NUL. */
export function syntaxMistakes(scripts: string[]): Map<string, SyntaxMistake> {
  const mistakes = new Map<string, SyntaxMistake>();
  let rest = [...new Set(scripts)];
  while (rest.length > 0) {
    const { stdout } = parser(['-c', SIFT], rest.map((script) => `${script}\0`).join(''));
    const suspect = stdout === null ? undefined : rest[stdout.length];
    if (suspect === undefined) break;
    // The wrapping can itself upset a sound script, such as one that ends in a here-document.
    const mistake = mistakeIn(suspect);
    if (mistake) mistakes.set(suspect, mistake);
    rest = rest.slice(stdout.length + 1);
  }
  return mistakes;
}

/** Says whether a script could begin with this word. Built-ins, reserved words and functions are on no PATH. */
export const bashKnows = (word: string, cwd: string, env: NodeJS.ProcessEnv): boolean =>
  !spawnSync('bash', ['--norc', '-c', 'type -- "$1"', 'bash', word], { cwd, env, stdio: 'ignore' }).status;
