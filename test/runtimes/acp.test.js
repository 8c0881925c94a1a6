import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';

const command = ['node', join(import.meta.dirname, 'acp-agent.js')];
const run = (agent, flags = []) =>
  project({ 'team.yaml': { agents: { w: { runtime: 'acp', command, ...agent } } } }, { git: false }).run(
    ['read edit execute switch_mode', ...flags],
    { env: { PANCODE_SANDBOX: 'off' } },
  );

test('a writer is allowed each call once, and its cost is counted', async () => {
  const { json } = await run({});
  expect(json).toMatchObject({ text: 'allow_once allow_once allow_once allow_once', usage: { costUsd: 0.25 } });
});

test('a read-only agent is allowed only to read', async () => {
  expect((await run({ readonly: true })).json.text).toBe('allow_once reject_once reject_once reject_once');
});

test('a cost past the budget ends the run', async () => {
  expect((await run({}, ['--budget', '0.1'])).code).toBe(4);
});

test.for([
  ['logged-out', /to log in/],
  ['crash', /exited with code 7/],
  ['max_tokens', /cut off/],
  ['unasked', /without asking/],
])('fails on %s', async ([how, reason]) => {
  const { code, stderr } = await run({ args: [how], readonly: true });
  expect(stderr).toMatch(reason);
  expect(code).toBe(1);
});
