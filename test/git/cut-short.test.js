import { expect, test } from 'vitest';
import { faultAt } from '../support/landing-fault.js';
import { withTeam } from '../support/teams.js';
import { keptRefs } from './support.js';

const kept = (p) => keptRefs(p).map((ref) => p.git('diff', '--name-only', `${ref}^`, ref));

async function killedWhileLanding(step) {
  const agent = { command: 'echo work >> a; echo note > notes.log; echo done' };
  const p = withTeam({ steps: [{ agent, task: 'Work.', ...step }] }, { '.gitignore': '*.log\n', a: 'a\n' });
  expect((await p.run([], faultAt(p, 1, 'kill'))).code).toBe(null);
  return p;
}

test('undo keeps the work that was about to land', async () => {
  const p = await killedWhileLanding();
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(kept(p)).toContain('a');
});

test('so does a resume that cannot land it', async () => {
  const p = await killedWhileLanding();
  p.sh('echo mine >> a');
  expect((await p.pancode(['resume', 'last'])).code).not.toBe(0);
  expect(kept(p)).toContain('a');
});

test('a resume keeps the ignored files of a step that still held its worktree', async () => {
  const p = await killedWhileLanding({ verify: 'true' });
  expect((await p.pancode(['resume', 'last'])).code).toBe(0);
  expect(kept(p)).toContain('notes.log');
});

test.each([[[]], [['--as-is']]])('a landing that was never made is not taken as done by resume %j', async (args) => {
  const p = await killedWhileLanding();
  p.sh('echo mine >> a');
  const { json } = await p.pancode(['resume', 'last', '--json', ...args]);
  expect(json.reason).toContain('conflict in a');
});

test('nor does it stand in the way of undo', async () => {
  const p = await killedWhileLanding();
  p.sh('echo mine >> a');
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(p.read('a')).toBe('a\nmine\n');
});

test('ignored files that cannot be put under a ref stay in a worktree', async () => {
  const agent = { command: 'echo note | tee notes.log >> old.log; echo done' };
  const p = withTeam({ steps: [{ agent, task: 'Work.' }] }, { '.gitignore': '*.log\n', 'old.log': 'old\n' });
  p.git('update-ref', 'refs/pancode', 'HEAD');
  const [, worktree] = /are in (\S+)/.exec((await p.run()).stderr);
  expect(p.sh(`cd ${worktree}; cat notes.log old.log`)).toBe('note\nold\nnote\n');
});
