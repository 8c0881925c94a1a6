import { isatty } from 'node:tty';
import { stopper } from '../core/signals.ts';
import { stopped } from '../core/verdict.ts';
import { watchSuspension } from '../process/suspension.ts';

/**
 * Node forgets at its start that `nohup` had it ignore hang-ups, so this goes by what else `nohup` does: it takes the
 * terminal off stdout and stderr, and on Linux off stdin too.
 */
const usesTerminal = (): boolean => (process.platform === 'linux' ? [0, 1, 2] : [1, 2]).some(isatty);

/**
 * Aborts at the first Ctrl-C, SIGTERM or hang-up of a terminal in use, so that work can be saved. A second Ctrl-C or
 * SIGTERM ends everything at once.
 */
export function stopSignal(): AbortSignal {
  const { signal, stop } = stopper();
  let first = 0;
  const onSignal = (name: NodeJS.Signals): void => {
    if (!signal.aborted) {
      first = performance.now();
      stop(stopped(`the run was stopped by ${name === 'SIGINT' ? 'Ctrl-C' : name}`));
    } else if (name !== 'SIGHUP' && performance.now() - first > 20) {
      // Any sooner, it is the same signal again, passed on by a parent such as npm.
      process.exit(130);
    }
  };
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, onSignal);
  process.on('SIGHUP', usesTerminal() ? onSignal : () => {});
  watchSuspension();
  return signal;
}
