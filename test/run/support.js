import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/project.js';
import { waitFor } from '../support/teams.js';

export const resume = (p, ...args) => p.pancode(['resume', 'last', ...args, '--json']);

/** Shell that adds a line to the log that `logOf` reads. */
export const log = (text = 'x') => `echo "${text}" >> "$TMPDIR/log"`;

/** Shell that stops until the test calls `release`. */
export const HOLD = `touch "$TMPDIR/held"; ${waitFor('released')}`;
export const held = (p) => until(() => existsSync(join(p.tmp, 'held')));
export const release = (p) => writeFileSync(join(p.tmp, 'released'), '');

/** Runs the team up to its `HOLD`, and ends the runner there. Later sessions do not stop at it. */
export async function interrupt(p, signal = 'SIGKILL') {
  const { child, done } = p.start(['run', 'team.yaml']);
  await held(p);
  child.kill(signal);
  await done;
  release(p);
}

/** Runs the team, and writes `files` as its user would while it is at its `HOLD`. */
export async function runAndEdit(p, files, ready = () => held(p)) {
  const done = p.run();
  await ready();
  p.write(files);
  release(p);
  return done;
}

/** What `withModel`'s provider charges for these requests, in USD. */
export const billFor = (requests) =>
  requests
    .filter(({ reply }) => reply && !reply.status)
    .reduce((sum, { reply: { usage } }) => sum + (usage.input + usage.output * 10) / 1e6, 0);
