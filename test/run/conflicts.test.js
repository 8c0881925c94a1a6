import { expect, test } from 'vitest';
import { until } from '../support/project.js';
import { logOf, withTeam } from '../support/teams.js';
import { HOLD, log, resume, runAndEdit } from './support.js';

const agents = { dev: { command: `echo agent >> a; ${log()}; ${HOLD}` } };
const work = { agent: 'dev', task: 'Work.' };

test.each([
  ['env', { ...work, env: { NODE_ENV: 'test' } }, 'agent\n'],
  ['bestOf', { ...work, bestOf: 2 }, 'agent\n'],
  ['until', { ...work, until: 'round == 2', env: { R: '{{round}}' } }, 'agent\nagent\n'],
  ['a chain and env', { chain: [work], env: { NODE_ENV: 'test' } }, 'agent\n'],
])('a conflicted step with %s runs again on resume', async (_, step, added) => {
  const p = withTeam({ agents, steps: [{ ...step, isolate: true }] }, { a: 'start\n' });
  const allBegun = () => until(() => logOf(p).length === (step.bestOf ?? 1));
  const { json } = await runAndEdit(p, { a: 'start\nmine\n' }, allBegun);
  expect([json.status, json.reason]).toEqual(['failed', expect.stringContaining('conflict in a')]);
  expect([(await resume(p)).json.status, p.read('a')]).toEqual(['succeeded', `start\nmine\n${added}`]);
});

test('cached work that conflicts is done again, and what is redone is not cached', async () => {
  // The user's edit comes after the run has started, so every run has the same keys.
  const steps = [
    { run: '[ -z "$EDIT" ] || echo "$EDIT" > "$TMPDIR/../work/source"', isolate: true },
    { run: 'cp source copy', verify: 'cmp source copy', cache: true, onConflict: 'retry' },
  ];
  const p = withTeam({ steps }, { source: 'old\n' });
  for (const EDIT of ['', 'first', 'second']) {
    const { code } = await p.run([], { env: { PANCODE_SANDBOX: 'off', EDIT } });
    expect(code).toBe(0);
    expect(p.read('copy')).toBe(`${EDIT || 'old'}\n`);
    p.sh('git checkout -q source; rm copy');
  }
});

test('what a resume redoes after a conflict is not cached', async () => {
  const steps = [
    { run: '[ -z "$EDIT" ] || echo "$EDIT" > "$TMPDIR/../work/source"', isolate: true },
    {
      run: `cp source copy; ${log()}; [ -z "$EDIT" ] || echo mine > "$TMPDIR/../work/copy"`,
      isolate: true,
      cache: true,
    },
  ];
  const p = withTeam({ steps }, { source: 'old\n' });
  for (const jobs of [2, 4]) {
    expect((await p.run([], { env: { PANCODE_SANDBOX: 'off', EDIT: 'new' } })).code).toBe(1);
    expect((await resume(p)).code).toBe(0);
    expect(logOf(p)).toHaveLength(jobs);
    p.sh('git checkout -q source; rm copy');
  }
});

test('a conflict is redone on the files as they are, and never from the cache', async () => {
  // The cache sees neither of these variables, nor what the user changes during a run.
  const userEdit = (variable) => `[ -z "$${variable}" ] || echo "$${variable}" > "$TMPDIR/../work/source"`;
  const steps = [
    { run: userEdit('BEFORE'), isolate: true },
    {
      run: `cp source copy; ${userEdit('DURING')}`,
      verify: 'grep -q old source || grep -qv old copy',
      cache: true,
      onConflict: 'retry',
    },
  ];
  const p = withTeam({ steps }, { source: 'old\n' });
  const run = async (env) => [(await p.run([], { env: { PANCODE_SANDBOX: 'off', ...env } })).code, p.read('copy')];
  expect(await run({ DURING: 'first' })).toEqual([0, 'first\n']);
  p.sh('git checkout -q source; rm copy');
  expect(await run({ BEFORE: 'second' })).toEqual([0, 'second\n']);
});
