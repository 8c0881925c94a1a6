/** OpenCode's events leave out which model it calls, when it sends a request, and the errors that it retries. */
import { classifyError } from '../../models/errors.ts';
import type { Watch } from './watch.ts';

export const LOG_ARGS = ['--print-logs', '--log-level', 'INFO'];

/** It obeys a `Retry-After` of any length, and does not say how long that is. A limit for each minute is over by now. */
const LONGEST_SILENCE_MS = 120_000;

const FIELD = /([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)/g;

const fieldsOf = (line: string): Record<string, string | undefined> =>
  Object.fromEntries([...line.matchAll(FIELD)].map(([, name, value = '']) => [name, value.replace(/^"|"$/g, '')]));

interface LogReader {
  /** Takes a line of stderr, and says whether it belongs to the log. */
  onLine(line: string): boolean;
  /** Says whether it has sent a request that has neither failed nor been reported. */
  unanswered(): boolean;
  close(): void;
}

export function readLog(watch: Watch): LogReader {
  let sent = 0;
  let silence: NodeJS.Timeout | undefined;
  const close = (): void => clearTimeout(silence);

  function onError(error: string): void {
    sent--;
    watch.retrying(error);
    if (classifyError({ message: error }).kind !== 'throttled') return;
    silence = setTimeout(() => {
      watch.fail(`${error} (it has waited two minutes to try again)`, 402);
      watch.giveUp();
    }, LONGEST_SILENCE_MS);
  }

  function onLine(line: string): boolean {
    if (!line.startsWith('timestamp=')) return false;
    const { message, modelID, small, 'error.error': error } = fieldsOf(line);
    if (!modelID || small === 'true') return true;
    close();
    if (message === 'stream') {
      sent++;
      watch.model = modelID;
      watch.inFlight = 'request';
    }
    if (message === 'stream error' && error) onError(error);
    return true;
  }

  return { onLine, unanswered: () => sent > watch.meter.reports, close };
}
