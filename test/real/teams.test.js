/** What takes several CLIs, or is true of only one. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { describe, test } from 'vitest';
import { toolServer } from '../support/mcp-server.js';
import { hasSandbox } from '../support/project.js';
import { CLIS } from './clis.js';
import { costAt, RUNTIMES, realProject, replies } from './support.js';

const { claude, codex, gemini } = RUNTIMES;
const usage = { input: 1000, cached: 300, output: 50, reasoning: 20 };
const oneStep = (agent, team) => ({ 'team.yaml': { agents: { w: agent }, task: 'Do the work.', ...team } });

describe.concurrent('real CLIs', () => {
  test('Claude Code implements while Codex and Gemini review, and the bill is right for all three', async (context) => {
    const { expect } = context;
    const agents = { dev: claude.agent, second: codex.agent, third: gemini.agent };
    const findings = (approved) => ({
      text: JSON.stringify({ approved, findings: approved ? [] : [{ severity: 'high', message: 'Say two.' }] }),
      usage,
    });
    const scripts = {
      anthropic: replies(
        { calls: [claude.shell('echo one > n.txt')], usage },
        'Wrote one.',
        { calls: [claude.shell('echo two > n.txt')], usage },
        'Wrote two.',
      ),
      responses: ({ prompt }) => findings(prompt.includes('+two')),
      google: () => findings(true),
    };
    const files = { 'team.yaml': { agents, workflow: 'review' } };
    const handler = (request) => scripts[request.protocol](request);
    const { p, server } = await realProject(context, [claude, codex, gemini], files, handler);
    const { json, stderr } = await p.run(['Write a number.']);

    expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Wrote two.' });
    expect(p.read('n.txt')).toBe('two\n');
    const prices = { anthropic: claude.price, responses: codex.price, google: gemini.price };
    const bill = server.requests.reduce((sum, { protocol, reply }) => sum + costAt(prices[protocol], reply.usage), 0);
    expect(server.requests).toHaveLength(8);
    expect(json.usage).toMatchObject({ inputTokens: server.tally.input, outputTokens: server.tally.output });
    expect(json.usage.costUsd).toBeCloseTo(bill, 9);
  });

  test('a built-in team runs with no configuration', async (context) => {
    const { p } = await realProject(context, [claude], {}, replies('Done.', 'Looks right.'));
    const { code, stdout, stderr } = await p.pancode(['run', 'code-review', 'Fix it.']);
    context.expect([code, stdout], stderr).toEqual([0, 'Looks right.\n']);
    context.expect(stderr).toContain('using claude');
  });

  test('Claude Code goes on past its own cap while the ledger has more, and no further', async (context) => {
    const { expect } = context;
    // Each request costs 30 cents, and the first allowance is a part of the budget.
    const busy = ({ results }) => ({ calls: [claude.shell(`echo ${results.length}`)], usage: { input: 100_000 } });
    for (const [usd, status, requests] of [
      [2.2, 'succeeded', 6],
      [1, 'over-budget', 2],
    ]) {
      const files = oneStep(claude.agent, { budget: { usd } });
      const { p, server } = await realProject(context, [claude], files, replies(...Array(5).fill(busy), 'Done.'));
      const { json, stderr } = await p.run();
      expect([json.status, server.requests.length], stderr).toEqual([status, requests]);
      expect(server.requests.at(-1).results).toHaveLength(requests - 1);
      expect(json.usage.costUsd).toBeCloseTo(costAt(claude.price, server.tally), 3);
    }
  });

  test.sequential('sixteen CLIs that never finish stay under $5, and their bill is known', async (context) => {
    const { expect } = context;
    const byProtocol = { anthropic: claude, responses: codex };
    const steps = [claude, codex].flatMap(({ agent }) =>
      Array.from({ length: 8 }, (_, n) => ({ id: agent.runtime + n, agent, task: `Work on part ${n}.`, needs: [] })),
    );
    let serial = 0;
    const handler = ({ protocol, raw }) => ({
      calls: [byProtocol[protocol].shell(`echo ${++serial}`)],
      usage: { input: Math.round(raw.length / 4), output: 500 + ((serial * 1237) % 3001) },
    });
    const files = { 'team.yaml': { steps, budget: { usd: 5 }, limits: { concurrency: 16 } } };
    const { p, server } = await realProject(context, [claude, codex], files, handler);
    const { code, json, stderr } = await p.run();

    expect(code, stderr).toBe(4);
    const costs = server.requests.map(({ protocol, reply }) => costAt(byProtocol[protocol].price, reply.usage));
    const bill = costs.reduce((sum, cost) => sum + cost);
    expect(bill).toBeLessThanOrEqual(5);
    expect(bill).toBeGreaterThanOrEqual(3.5);
    expect(Math.abs(json.usage.costUsd / bill - 1)).toBeLessThanOrEqual(0.02);
  });

  test.for(['claude', 'copilot'])('%s gives all of an answer that it continued', async (name, context) => {
    const script = replies({ text: 'The first half, ', finish: 'length' }, 'and the second.');
    const { p } = await realProject(context, [RUNTIMES[name]], oneStep(RUNTIMES[name].agent), script);
    context.expect((await p.run()).json.text).toMatch(/^The first half, ?and the second\.$/);
  });

  test('Gemini CLI fails when it gives up on a loop', async (context) => {
    const script = replies({ text: 'Once more.', calls: [gemini.shell('date +%N')] });
    const { p } = await realProject(context, [gemini], oneStep(gemini.agent), script);
    const { code, stderr } = await p.run();
    context.expect([code, stderr]).toEqual([1, context.expect.stringContaining('Loop detected')]);
  });

  test('Codex can read when an agent file allows it no shell', async (context) => {
    const file = '---\nname: w\ndescription: Reads.\ntools: Read, Bash(git log:*)\nmodel: sonnet\n---\nExplain.\n';
    const read = { name: 'read', namespace: 'mcp__files', input: { path: 'README.md' } };
    const script = replies({ calls: [read] }, ({ results }) => results[0].text);
    const { p, server } = await realProject(context, [codex], { '.claude/agents/w.md': file }, script);
    const { json, stderr } = await p.pancode(['dispatch', 'w', 'What is here?', '--runtime', 'codex', '--json']);
    context.expect(json.text, stderr).toContain('hello');
    context.expect(server.requests[0].raw).not.toContain('"name":"exec_command"');
    context.expect(server.requests[0].model).not.toBe('sonnet');
  });

  test.runIf(hasSandbox)("an agent cannot change its CLI's settings", async (context) => {
    const script = replies({ calls: [codex.shell('echo "# more" >> ~/.codex/config.toml')] }, 'Tried.');
    const { p, server } = await realProject(context, [codex], oneStep(codex.agent), script);
    await p.run();
    context.expect(server.requests[1].results[0].text).toContain('Read-only file system');
  });

  test.for(Object.keys(CLIS))('%s calls an MCP server over HTTP, with its headers', async (name, context) => {
    const runtime = RUNTIMES[name];
    const http = createServer(async (request, response) => {
      if (request.headers['x-word'] !== 'sesame') return response.writeHead(403).end();
      const transport = new StreamableHTTPServerTransport({});
      await toolServer().connect(transport);
      await transport.handleRequest(request, response);
    });
    await once(http.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => http.close().closeAllConnections());
    const t = { url: `http://127.0.0.1:${http.address().port}/mcp`, headers: { 'x-word': '${WORD_SECRET}' } };
    const call = { ...runtime.mcp, input: { name: 'NO_SUCH_VARIABLE' } };
    const script = replies({ calls: [call] }, ({ results }) => results[0].text);
    const files = oneStep({ ...runtime.agent, mcp: ['t'] }, { mcpServers: { t } });
    const { p } = await realProject(context, [runtime], files, script);
    const { json, stderr } = await p.run([], { env: { WORD_SECRET: 'sesame' } });
    context.expect(json.text, stderr).toContain('unset');
  });
});
