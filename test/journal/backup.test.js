import {
  existsSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadRun } from '../../src/journal/store.ts';
import { until } from '../support/project.js';
import { runFolder, waitFor, withTeam } from '../support/teams.js';

/** It is long enough to be stored beside the journal. */
const LONG = 'x'.repeat(5000);
const steps = [
  { id: 'first', run: `echo one >> a; echo ${LONG}` },
  { id: 'second', run: `touch "$TMPDIR/held"; ${waitFor('go')}; echo two >> a` },
];
const inGit = () => withTeam({ steps: steps.map((step) => ({ ...step, isolate: true })) }, { a: 'a\n' });
const letGo = (p) => writeFileSync(join(p.tmp, 'go'), '');
const shown = async (p) => (await p.pancode(['show', 'last', '--json'])).json;
const firstOutput = (p) => loadRun(runFolder(p)).steps.get('first').outcome.output;

async function hold(p) {
  const run = p.start(['run', 'team.yaml']);
  onTestFinished(() => letGo(p));
  await until(() => existsSync(join(p.tmp, 'held')));
  return run;
}

test.each(['git clean -fdxq', 'git stash -aq; sleep 0.3; git stash pop -q', 'rm -rf .pancode'])(
  'a run and its record outlast `%s`',
  async (command) => {
    const p = inGit();
    const run = await hold(p);
    p.sh(command);
    letGo(p);
    expect((await run.done).code).toBe(0);
    expect(p.git('status', '--short', '.pancode')).toBe('');
    expect(readdirSync(p.path('.git/pancode/runs'))).toEqual([]);
    expect(firstOutput(p)).toBe(LONG);
    expect(p.read('a')).toBe('a\none\ntwo\n');
    expect((await p.pancode(['undo', 'last'])).code).toBe(0);
    expect(p.read('a')).toBe('a\n');
  },
);

test('a run stays locked while its folder is gone, and can be stopped', async () => {
  const p = inGit();
  const run = await hold(p);
  p.sh('git clean -fdxq');
  expect((await p.pancode(['resume', 'last'])).stderr).toContain('is already running');
  p.sh('git clean -fdxq');
  expect((await p.pancode(['stoprun', 'last'])).code).toBe(0);
  await run.done;
  expect((await shown(p)).status).toBe('stopped');
});

test('a run that is killed while its folder is gone is resumed', async () => {
  const p = inGit();
  const run = await hold(p);
  p.sh('git clean -fdxq');
  run.child.kill('SIGKILL');
  await run.done;
  expect((await shown(p)).status).toBe('interrupted');
  expect(p.git('status', '--short', '.pancode')).toBe('');
  letGo(p);
  expect((await p.pancode(['resume', 'last'])).code).toBe(0);
  expect(p.read('a')).toBe('a\none\ntwo\n');
});

test('a killed run that is pruned does not come back', async () => {
  const p = inGit();
  const run = await hold(p);
  run.child.kill('SIGKILL');
  await run.done;
  await p.pancode(['prune', '--older-than', '0s', '--force']);
  expect((await p.pancode(['runs', '--json'])).json).toEqual([]);
});

test('outside git, a record outlasts the removal of its folder', async () => {
  const p = withTeam({ steps }, {}, { git: false });
  const run = await hold(p);
  const journal = join(runFolder(p), 'journal.jsonl');
  renameSync(p.path('.pancode'), join(p.home, 'removed'));
  await until(() => existsSync(journal));
  expect((await shown(p)).status).toBe('running');
  letGo(p);
  expect((await run.done).code).toBe(0);
  expect(firstOutput(p)).toBe(LONG);
  expect(readdirSync(p.tmp)).toEqual(['go', 'held']);
});

const otherDisk = existsSync('/dev/shm') && statSync('/dev/shm').dev !== statSync(process.env.PANCODE_TEST_ROOT).dev;

test.skipIf(!otherDisk)('a run folder on another disk than its backup is mended and goes on growing', async () => {
  const p = withTeam({ steps: [steps[0], { run: 'rm -rf .pancode/runs' }, steps[1]] });
  const elsewhere = mkdtempSync('/dev/shm/pancode-test-');
  onTestFinished(() => rmSync(elsewhere, { recursive: true }));
  symlinkSync(elsewhere, p.path('.pancode'));
  letGo(p);
  expect((await p.run()).code).toBe(0);
  expect((await shown(p)).status).toBe('succeeded');
  expect(firstOutput(p)).toBe(LONG);
});
