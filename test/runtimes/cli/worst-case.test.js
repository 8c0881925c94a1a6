import { expect, test } from 'vitest';
import { withFakes } from './support.js';

/** At this model's list price, two of the largest requests cost $2.16. */
const sonnet = { runtime: 'claude', model: 'claude-sonnet-4-5' };
const work = (id, more) => ({ id, agent: sonnet, task: 'Work.', ...more });

test.for([
  ['steps in turn', [work('a'), work('b')], '$2.16 over, if near the ceiling an agent CLI makes 2 requests'],
  ['steps side by side', [work('a'), work('b', { needs: [] })], '$4.32 over, if near the ceiling 2 agent CLIs'],
  ['more items than slots', [work('a', { each: [1, 2, 3, 4, 5] })], '$6.48 over'],
  ['a command', [{ agent: { command: 'cat' }, task: 'Work.' }], 'any amount over'],
  ['the built-in agent', [{ agent: { model: 'anthropic/claude-sonnet-4-5' }, task: 'Work.' }], undefined],
])('plan says how far %s could pass the ceiling', async ([, steps, figure]) => {
  const p = withFakes(['claude'], { 'team.yaml': { steps, limits: { concurrency: 3 } } });
  const { stdout } = await p.pancode(['plan', 'team.yaml', '--mode', 'plan']);
  expect(stdout).toMatch(/^Ceiling/m);
  expect(/^Worst +(.*)/m.exec(stdout)?.[1].slice(0, figure?.length)).toBe(figure);
});
