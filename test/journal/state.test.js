import { expect, test } from 'vitest';
import { interrupt, replay } from '../../src/journal/state.ts';
import { resultOf } from '../../src/views/result.ts';
import { end, finish, session, start, stateOf, usage } from './support.js';

const outline = (state) => resultOf(state).steps.map(({ path, status }) => `${path} ${status}`);
const reuse = (path, of) => ({ type: 'step.reuse', path, of });

test('steps are listed in the order of the plan, whatever order they ran in', () => {
  const state = stateOf([
    ...[session('a', 'b', 'c'), start('b'), start('b/y', { order: 1 }), end('b/y', {}, { order: 1 })],
    ...[end('b/x', { status: 'skipped' }, { order: 0 }), end('b'), start('a')],
  ]);
  expect(outline(state)).toEqual(['a running', 'b succeeded', 'b/x skipped', 'b/y succeeded', 'c pending']);
});

test('across a resume, a reused step keeps its record and its inner steps, and open ones are interrupted', () => {
  const first = [session('a', 'b'), start('a'), start('a/x'), end('a/x', { output: 'x' }), end('a')];
  const cut = [...first, start('b'), start('b[1]'), end('b[1]'), start('b[2]'), session('a', 'b')];
  expect(outline(stateOf(cut)).slice(2)).toEqual(['b interrupted', 'b[1] succeeded', 'b[2] interrupted']);

  const state = stateOf([...cut, reuse('a'), start('b'), reuse('b[1]'), start('b[3]'), end('b[3]'), end('b')]);
  expect(outline(state)).toEqual(['a', 'a/x', 'b', 'b[1]', 'b[3]'].map((path) => `${path} succeeded`));
  expect(state.steps.get('a/x')).toMatchObject({ start: 4000, end: 5000, outcome: { output: 'x' } });
});

test('a step reused from before an edit that was undone is shown as it was then', () => {
  const take = (outcome) => [session('a'), start('a'), start('a/x'), end('a/x', outcome), end('a', outcome)];
  const state = stateOf([...take({ output: 'old' }), ...take({ status: 'failed' }), session('a'), reuse('a', 6)]);
  expect(resultOf(state).steps).toMatchObject(Array(2).fill({ status: 'succeeded', output: 'old' }));
});

test('one unknown cost makes each total above it unknown, and leaves the others', () => {
  const state = stateOf([
    ...[session('a'), start('a'), start('a/x'), start('a/y')],
    ...[usage('a/x', 0.1, { agent: 'p' }), usage('a/y', null, { agent: 'q' }), usage('a/x', 0.2, { agent: 'p' })],
  ]);
  expect(resultOf(state).usage).toEqual({ inputTokens: 300, outputTokens: 30, costUsd: null, knownUsd: 0.3 });
  expect(['a', 'a/x', 'a/y'].map((path) => state.steps.get(path).usage.costUsd)).toEqual([null, 0.3, null]);
  expect([...state.byAgent].map(([name, { costUsd }]) => [name, costUsd])).toEqual([
    ['p', 0.3],
    ['q', null],
  ]);
});

test('what a dead run still held counts as spent', () => {
  const hold = (hold, amount) => ({ type: 'hold', path: 'a', hold, agent: 'p', amount });
  const state = stateOf([
    session('a'),
    start('a'),
    hold(1, { usd: 5, tokens: 9 }),
    hold(1),
    hold(2, { usd: 2, tokens: 7 }),
  ]);
  expect([...state.holds.keys()]).toEqual([2]);
  interrupt(state);
  expect(state).toMatchObject({ status: 'interrupted', usage: { costUsd: 2, estimatedUsd: 2, inputTokens: 7 } });
});

test('the time between sessions does not count', () => {
  const settled = usage('a', 1, { estimated: true, time: 900_000 });
  const state = stateOf([
    session('a'),
    start('a'),
    settled,
    session('a'),
    finish('paused'),
    { ...session('a'), time: 5e6 },
    finish('succeeded'),
  ]);
  expect(state.elapsed).toBe(3000);
});

test('an entry that lacks a field is reported with its line', () => {
  expect(() => replay([{ type: 'step.end', seq: 7, time: 0, path: 'a' }])).toThrow('damaged at line 7');
});
