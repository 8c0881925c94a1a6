import { expect, test } from 'vitest';
import { withTeam } from '../support/teams.js';

/** Steps that rewrite the one line of `a`, in turn. */
const rewriting = (...scripts) => withTeam({ steps: scripts.map((run) => ({ run, isolate: true })) }, { a: 'start\n' });

/** Runs a command on the last run, and gives its exit code and what `a` then holds. */
const after = async (p, command, ...args) => [(await p.pancode([command, 'last', ...args])).code, p.read('a')];

test("undo takes out what apply landed, and keeps the user's edits", async () => {
  const p = rewriting('echo kept > a; touch new; false');
  await p.run();
  expect(await after(p, 'apply')).toEqual([0, 'kept\n']);
  p.write({ mine: '' });
  expect(await after(p, 'undo')).toEqual([0, 'start\n']);
  expect(p.git('status', '--porcelain')).toBe('?? mine');
});

test('undo takes out a landing and the work that was applied over it, which can be applied again', async () => {
  const p = rewriting('echo landed > a', 'echo kept > a; false');
  await p.run();
  expect(await after(p, 'apply')).toEqual([0, 'kept\n']);
  expect(await after(p, 'undo')).toEqual([0, 'start\n']);
  p.write({ a: 'landed\n' });
  expect(await after(p, 'apply')).toEqual([0, 'kept\n']);
});

test('undo leaves alone kept work that apply could not land', async () => {
  const p = rewriting('touch new', 'echo kept > a; false');
  await p.run();
  p.write({ a: 'mine\n' });
  expect(await after(p, 'apply')).toEqual([1, 'mine\n']);
  expect([await after(p, 'undo'), p.exists('new')]).toEqual([[0, 'mine\n'], false]);
});

test('an undo that was put back can be made again, though two steps edited the same line', async () => {
  const p = rewriting('echo one > a', 'echo two > a');
  await p.run();
  const { stderr } = await p.pancode(['undo', 'last']);
  expect(p.read('a')).toBe('start\n');
  expect(await after(p, 'apply', /pancode apply \S+ (\S+)/.exec(stderr)[1])).toEqual([0, 'two\n']);
  expect(await after(p, 'undo')).toEqual([0, 'start\n']);
});
