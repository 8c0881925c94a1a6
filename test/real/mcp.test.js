import { execFile } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { CLI } from '../support/project.js';
import { waitFor } from '../support/teams.js';
import { RUNTIMES, realProject, replies } from './support.js';

test('Claude Code calls dispatch_chain through pancode mcp', async (context) => {
  const { claude, api } = RUNTIMES;
  const tool = 'mcp__pancode__dispatch_chain';
  const steps = [{ task: 'Write a note.' }, { task: 'Check the note.', agent: 'reviewer' }];
  const outer = replies(
    // Claude Code loads an MCP tool only when the model asks for it.
    { calls: [{ name: 'ToolSearch', input: { query: `select:${tool}` } }] },
    { calls: [{ name: tool, input: { steps } }] },
    ({ results }) => `It said: ${results.at(-1).text}`,
  );
  const inner = replies({ calls: [api.write('note.txt', 'hello\n')] }, 'Wrote it.', ({ prompt }) =>
    prompt.includes('+hello') ? 'The note is right.' : 'I see no note.',
  );
  const handler = (request) => (request.tools.some(({ name }) => name === 'Bash') ? outer : inner)(request);
  const { p } = await realProject(context, [claude], {}, handler);

  const pancode = { command: process.execPath, args: [CLI, 'mcp', '--budget', '1', '--model', api.agent.model] };
  const config = JSON.stringify({ mcpServers: { pancode } });
  const args = ['-p', 'Hand this over.', '--model', claude.model, '--mcp-config', config, '--allowedTools', tool];
  const running = promisify(execFile)('claude', args, { cwd: p.dir, env: p.env });
  running.child.stdin.end();

  expect((await running).stdout).toMatch(/It said: .*The note is right\./s);
  expect(p.read('note.txt')).toBe('hello\n');
  expect((await p.pancode(['runs', '--json'])).json).toMatchObject([{ team: 'chain', status: 'succeeded' }]);
});

test('Codex is offered `wait`, and gets the result of a run that outlasts its call', async (context) => {
  const { codex } = RUNTIMES;
  const call = (name, input) => ({ calls: [{ name, namespace: 'mcp__pancode', input }] });
  const handler = ({ results }) => {
    const last = results.at(-1)?.text;
    if (!last) return call('dispatch_agent', { task: 'Write a note.' });
    const id = /Run (\w+) has not finished/.exec(last)?.[1];
    if (!id) return `It said: ${last}`;
    p.sh('touch "$TMPDIR/go"');
    return call('wait', { id });
  };
  const dev = { command: `${waitFor('go')}; echo hello > note.txt; echo Wrote it.` };
  const { p } = await realProject(context, [codex], { '.pancode/agents/dev.yaml': dev }, handler);
  const server = `[mcp_servers.pancode]
command = "pancode"
args = ["mcp", "--budget", "5"]
default_tools_approval_mode = "approve"
env_vars = ["PANCODE_MCP_CALL_LIMIT"]
`;
  appendFileSync(join(p.home, '.codex/config.toml'), server);

  const env = { ...p.env, PANCODE_MCP_CALL_LIMIT: '1s' };
  const running = promisify(execFile)('codex', ['exec', '-m', codex.model, 'Hand this over.'], { cwd: p.dir, env });
  running.child.stdin.end();

  expect((await running).stdout).toMatch(/It said: .*Wrote it\./s);
  expect(p.read('note.txt')).toBe('hello\n');
});
