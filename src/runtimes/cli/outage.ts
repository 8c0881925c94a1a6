/** A CLI puts its provider's errors in words of its own. These tell a spent quota, or a provider that is down. */
import { classifyError, type ErrorClass } from '../../models/errors.ts';

export type CliError = ErrorClass | { kind: 'unreachable' };

const UNREACHABLE = [
  /\b(ECONNREFUSED|ECONNRESET|ENOTFOUND|ETIMEDOUT|EAI_AGAIN)\b|fetch failed|request timed out|stream closed before/i,
  /connection (failed|error|refused)|(could not|cannot|unable to) connect|error sending request/i,
];
/** Codex says this in place of a server's error. */
const BUSY = /experiencing high demand|is at capacity/i;

/** A limit that lasts longer than this is no limit for each minute. */
const LONGEST_THROTTLE_MS = 60_000;
const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads such waits as "will reset after 2h3m4s" and "to reset in 2 days 3 hours". */
function timeToReset(message: string): number | undefined {
  const [, span] = /\bresets? (?:in|after) ((?:\d+(?:\.\d+)? ?[dhms][a-z]*(?:,? and |,? )?)+)/.exec(message) ?? [];
  if (!span) return undefined;
  const parts = [...span.matchAll(/([\d.]+) ?(ms|[dhms])/g)];
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
}

/** `resetsAt` is given if the CLI has said apart from its error that a quota is spent until then. */
export function classifyCliError(message: string, status?: number, resetsAt?: number): CliError {
  const error = classifyError({ message, status });
  if (error.kind === 'other') {
    if (BUSY.test(message)) return { kind: 'overloaded' };
    return UNREACHABLE.some((words) => words.test(message)) ? { kind: 'unreachable' } : error;
  }
  if (error.kind !== 'quota' && error.kind !== 'throttled') return error;

  const wait = timeToReset(message) ?? (error.kind === 'throttled' ? error.wait : undefined);
  const written = wait === undefined ? undefined : Date.now() + wait;
  if (error.kind === 'quota') return { kind: 'quota', resetsAt: resetsAt ?? written ?? error.resetsAt };
  return resetsAt || (wait ?? 0) > LONGEST_THROTTLE_MS ? { kind: 'quota', resetsAt: resetsAt ?? written } : error;
}

/** Takes a CLI's count of seconds since 1970, which may be anything. */
export const fromSeconds = (seconds: unknown): number | undefined =>
  typeof seconds === 'number' && seconds > 0 && seconds < 1e11 ? seconds * 1000 : undefined;
