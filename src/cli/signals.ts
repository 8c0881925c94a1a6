/** Aborts at the first Ctrl-C, SIGTERM or hang-up, so that work can be saved. A second ends everything at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  let first = 0;
  const onSignal = (name: NodeJS.Signals): void => {
    if (!controller.signal.aborted) {
      first = performance.now();
      controller.abort({ status: 'stopped', reason: `the run was stopped by ${name === 'SIGINT' ? 'Ctrl-C' : name}` });
    } else if (performance.now() - first > 20) {
      // Any sooner, it is the same signal again, passed on by a parent such as npm.
      process.exit(130);
    }
  };
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, onSignal);
  return controller.signal;
}
