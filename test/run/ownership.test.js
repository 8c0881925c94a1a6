import { describe, expect, test } from 'vitest';
import { logOf, withTeam } from '../support/teams.js';
import { HOLD, held, log, release, resume } from './support.js';

const agent = (command) => ({ agent: { command: `${log()}; ${command}` }, task: 'Work.' });
const FILES = { a: 'a\n', b: 'b\n' };
const STEPS = [agent('echo one >> a'), agent(`echo two >> b; ${HOLD}`)];

/** Runs the team, and types `script` as its user while the second agent is at work. */
async function meanwhile(script, steps = STEPS, prepare = 'true') {
  const p = withTeam({ steps }, FILES);
  p.sh(`git branch other; ${prepare}`);
  const done = p.run();
  await held(p);
  p.sh(script);
  release(p);
  return { p, ...(await done) };
}

describe('nothing more lands, and a resume pays for nothing twice, after the user', () => {
  const GONE = "the run's changes to a were taken out";
  test.each([
    ['stashes and switches', 'git stash -q; git switch -q other', 'moved from main to other', 'git switch -q main'],
    ['detaches HEAD', 'git switch -q --detach', 'moved from main to a detached HEAD', 'git switch -q main'],
    ['stashes', 'git stash -q', GONE, 'true'],
    ['resets', 'git reset -q --hard', GONE, 'true'],
    ['commits and drops the commit', 'git commit -qam work; git reset -q --hard HEAD^', GONE, 'true'],
  ])('%s', async (_, script, reason, back) => {
    const { p, code, json } = await meanwhile(script);
    expect([code, json.reason, p.read('b')]).toEqual([1, expect.stringContaining(reason), 'b\n']);
    expect(p.git('show', p.git('for-each-ref', '--format=%(refname)', 'refs/pancode'))).toContain('+two');
    p.sh(back);
    expect([(await resume(p)).code, p.sh('cat a b'), logOf(p).length]).toEqual([0, 'a\none\nb\ntwo\n', 2]);
  });
});

test.each([
  ['commit', 'git commit -qam work', undefined],
  ['edit over what has landed', 'echo mine > a', undefined],
  ['stash and take it back', 'git stash -q; git stash pop -q', undefined],
  ['make a branch of a detached HEAD', 'git switch -qc new', 'git switch -q --detach'],
])('the user may %s', async (_, script, prepare) => {
  const { p, code } = await meanwhile(script, STEPS, prepare);
  expect([code, p.read('b')]).toEqual([0, 'b\ntwo\n']);
});

test('a run does not succeed if its changes went after the last one landed', async () => {
  const reader = { agent: { command: HOLD, readonly: true }, task: 'Read.' };
  const { json } = await meanwhile('git stash -q', [STEPS[0], reader]);
  expect([json.status, json.reason]).toEqual(['failed', expect.stringContaining('were taken out')]);
});

test('no script runs, and no agent starts, on another branch', async () => {
  const reader = { agent: { command: HOLD, readonly: true }, task: 'Read.' };
  const { p, code } = await meanwhile('git switch -q other', [reader, { batch: [{ run: log() }, STEPS[0]] }]);
  expect([code, logOf(p)]).toEqual([1, []]);
});

test("the run's own scripts may branch, commit and stash", async () => {
  const script = { run: 'git switch -qc work; git stash -q; git commit -q --allow-empty -m work' };
  const p = withTeam({ steps: [STEPS[0], script, agent('echo two >> b')] }, FILES);
  expect([(await p.run()).code, p.git('branch', '--show-current'), p.sh('cat a b')]).toEqual([
    0,
    'work',
    'a\nb\ntwo\n',
  ]);
});

test.each([
  ['is refused on another branch', 'git switch -q other', [], 3],
  ['goes on there with --as-is', 'git switch -q other', ['--as-is'], 0],
  ['goes on at a detached HEAD', 'git switch -q --detach', [], 0],
])('a resume %s', async (_, script, args, code) => {
  const p = withTeam({ steps: [STEPS[0], { approve: 'Go on?' }, agent('echo two >> b')] }, FILES);
  p.git('branch', 'other');
  await p.run();
  p.sh(script);
  expect([(await resume(p, '--approve', ...args)).code, p.read('b')]).toEqual([code, code ? 'b\n' : 'b\ntwo\n']);
});

test('the user may take back an edit of their own that they made between two landings', async () => {
  const change = (from, to, file) => `sed s/^${from}$/${to}/ ${file} > "$TMPDIR/new"; cat "$TMPDIR/new" > ${file}`;
  const user = (from, to) => ({ run: change(from, to, '"$TMPDIR/../work/a"'), isolate: true });
  const steps = [agent(change(1, 'one', 'a')), user(3, 'mine'), agent(change(5, 'five', 'a')), user('mine', 3)];
  const p = withTeam({ steps }, { a: '1\n2\n3\n4\n5\n' });
  const { json } = await p.run([], { env: { PANCODE_SANDBOX: 'off' } });
  expect(json.reason).toBeUndefined();
  expect(p.read('a')).toBe('one\n2\n3\n4\nfive\n');
});
