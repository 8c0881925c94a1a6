/** The fingerprints by which GitHub's code scanning knows a finding again in a later run. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { textOf } from '../core/files.ts';
import type { Finding } from './findings.ts';

const WINDOW = 100;

/**
 * Gives GitHub's own fingerprint of a line, since `upload-sarif` warns of any other: a hash of the 100 characters from
 * its start, less spaces, and a count of the lines up to it that begin the same.
 */
function lineHash(source: string, line: number): string | undefined {
  const lines = `${source.replace(/[ \t]/g, '').replace(/\r\n?/g, '\n')}\uffff`.split('\n');
  if (!source || line > lines.length) return undefined;
  const text = lines.join('\n') + '\0'.repeat(WINDOW);
  let start = 0;
  const windows = lines.slice(0, line).map(({ length }) => {
    const window = text.slice(start, start + WINDOW);
    start += length + 1;
    return window;
  });
  const own = windows.at(-1) as string;
  const hash = own.split('').reduce((sum, unit) => BigInt.asUintN(64, sum * 37n + BigInt(unit.charCodeAt(0))), 0n);
  return `${hash.toString(16)}:${windows.filter((window) => window === own).length}`;
}

/** An agent words a finding differently in each run, so its message counts only where it has no line. */
export function fingerprintsOf(findings: Finding[], top: string): string[] {
  const counts = new Map<string, number>();
  return findings.map(({ rule, file, line, message }) => {
    const ofLine = file && line && lineHash(textOf(join(top, file)), line);
    const hash = ofLine || createHash('sha256').update(message).digest('hex').slice(0, 16);
    // Two findings with one fingerprint would be one alert.
    const alert = JSON.stringify([rule, file, hash]);
    const count = (counts.get(alert) ?? 0) + 1;
    counts.set(alert, count);
    return count === 1 ? hash : `${hash}:${count}`;
  });
}
