import { expect, test } from 'vitest';
import { logOf, withTeam } from '../support/teams.js';

const SEVEN = [1, 2, 3, 4, 5, 6, 7];
const failing = (name, more) => ({
  agent: { command: `echo ${name} >> "$TMPDIR/log"; false`, ...more },
  task: 'Work.',
  allowFailure: true,
});

async function tries(steps) {
  const p = withTeam({ steps }, {}, { git: false });
  return [(await p.run()).json.status, logOf(p).length];
}

test.each([
  ['with no name', {}],
  ['that extend the same one', { extends: 'dev' }],
])('distinct agents %s do not share a streak of errors', async (_, more) => {
  expect(await tries(SEVEN.map((name) => failing(name, more)))).toEqual(['succeeded', 7]);
});

test('an unnamed agent has one streak over the items of an each', async () => {
  expect(await tries([{ each: SEVEN, concurrency: 1, ...failing('x') }])).toEqual(['refused', 5]);
});

test("another unnamed agent's answer does not end a streak", async () => {
  const chain = [failing('x'), { agent: { command: 'echo fine' }, task: 'Work.' }];
  expect(await tries([{ each: SEVEN, concurrency: 1, chain }])).toEqual(['refused', 5]);
});

test('a named agent has one streak over the steps that use it', async () => {
  const { agent, ...step } = failing('x');
  const p = withTeam({ agents: { w: agent }, steps: SEVEN.map(() => ({ ...step, agent: 'w' })) }, {}, { git: false });
  expect([(await p.run()).json.status, logOf(p).length]).toEqual(['refused', 5]);
});
