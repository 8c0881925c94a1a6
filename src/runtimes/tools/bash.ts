import type { Run } from './types.ts';

export const bash: Run<{ command: string; timeout?: number }> = async ({ command, timeout = 300 }, host) => {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), Math.min(timeout * 1000, 2 ** 31 - 1));
  // One pipe keeps errors in order with the rest.
  const argv = ['bash', '--norc', '-c', `exec 2>&1; ${command}`];
  const exit = await host.spawn({ argv, signal: deadline.signal }).finally(() => clearTimeout(timer));
  const output = exit.stdout + exit.stderr;
  if (exit.code === 0) return output;
  const ending = deadline.signal.aborted
    ? `Stopped after ${timeout} seconds; set timeout to allow more`
    : (exit.error ?? (exit.code === null ? 'Ended by a signal' : `Exit code ${exit.code}`));
  throw new Error(`${output.trimEnd()}\n[${ending}]`.trimStart());
};
