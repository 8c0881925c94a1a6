import { replay } from '../../src/journal/state.ts';

export const info = (path, more) => {
  const cut = Math.max(...['/', '[', '#', '~'].map((mark) => path.lastIndexOf(mark)));
  return { path, parent: cut > 0 ? path.slice(0, cut) : undefined, id: path.split('/').at(-1), kind: 'run', ...more };
};

export const session = (...paths) => ({
  type: 'session',
  pid: 1,
  identity: 'gone',
  mode: 'build',
  budget: { usd: 10 },
  steps: paths.map((path) => info(path)),
});
export const start = (path, more) => ({ type: 'step.start', ...info(path, more) });
export const end = (path, outcome, more) => ({
  type: 'step.end',
  ...info(path, more),
  outcome: { status: 'succeeded', ...outcome },
});
export const usage = (path, costUsd, more) => ({
  type: 'usage',
  path,
  usage: { inputTokens: 100, outputTokens: 10, costUsd },
  ...more,
});
export const finish = (status, more) => ({ type: 'end', status, text: '', contributions: [], files: [], ...more });

/** The entries of a run of these events, a second apart unless they have a `time`. */
export function entriesOf(events, { team = 'team', from = 1000 } = {}) {
  let time = from - 1000;
  return [{ type: 'run', version: 2, id: 'test', team }, ...events].map((event, at) => {
    time = event.time ?? time + 1000;
    return { ...event, seq: at + 1, time };
  });
}

export const stateOf = (events) => replay(entriesOf(events));
