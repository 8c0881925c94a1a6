import { stopper } from '../core/signals.ts';
import { stopped } from '../core/verdict.ts';

/** Aborts at the first Ctrl-C, SIGTERM or hang-up, so that work can be saved. A second ends everything at once. */
export function stopSignal(): AbortSignal {
  const { signal, stop } = stopper();
  let first = 0;
  const onSignal = (name: NodeJS.Signals): void => {
    if (!signal.aborted) {
      first = performance.now();
      stop(stopped(`the run was stopped by ${name === 'SIGINT' ? 'Ctrl-C' : name}`));
    } else if (performance.now() - first > 20) {
      // Any sooner, it is the same signal again, passed on by a parent such as npm.
      process.exit(130);
    }
  };
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, onSignal);
  return signal;
}
