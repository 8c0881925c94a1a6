import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';

const command = ['node', join(import.meta.dirname, 'acp-agent.js')];
const run = (agent, flags = [], team = {}) =>
  project({ 'team.yaml': { agents: { w: { runtime: 'acp', command, ...agent } }, ...team } }, { git: false }).run(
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
  ['the only one', 'saved', 'saved'],
  ['the one that takes a key', 'browser some-api-key', 'some-api-key'],
])('logs in when it is asked to, by %s', async ([, LOGINS, method]) => {
  expect((await run({ env: { LOGINS } })).json.text.split(' ')[0]).toBe(method);
});

test('picks no login that may need a person', async () => {
  expect((await run({ env: { LOGINS: 'browser device' } })).stderr).toContain('to log in');
});

test("is given an MCP server's program by its absolute path", async () => {
  const { json } = await run({ mcp: ['t'] }, [], { mcpServers: { t: { command: 'node' } } });
  expect(json.text.split(' ')[0]).toBe(join(process.env.PANCODE_TEST_ROOT, 'bin/node'));
});

test('fails before its prompt if it cannot take an MCP server over HTTP', async () => {
  const { json } = await run({ mcp: ['t'] }, [], { mcpServers: { t: { url: 'http://127.0.0.1:1/mcp' } } });
  expect(json.steps[0]).toMatchObject({ status: 'failed', reason: expect.stringContaining('no MCP server over HTTP') });
});

test.for([
  ['logged-out', /to log in/],
  ['crash', /exited with code 7/],
  ['max_tokens', /cut off/],
  ['abort', /reason "abort"/],
  ['unasked', /without asking/],
])('fails on %s', async ([how, reason]) => {
  const { code, stderr } = await run({ args: [how], readonly: true });
  expect(stderr).toMatch(reason);
  expect(code).toBe(1);
});
