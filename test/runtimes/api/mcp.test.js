import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { expect, onTestFinished, test } from 'vitest';
import { apiProject, call, calling, KEY, shown } from '../../support/api.js';
import { toolServer } from '../../support/mcp-server.js';
import { REPO } from '../../support/project.js';

const withServer = (server, calls, env) =>
  apiProject(calling(calls), { agent: { mcp: ['t'] }, team: { mcpServers: { t: server } }, env });

test('a stdio server gets only the secrets that it is given, and ends with the job', async () => {
  const marker = randomUUID();
  const args = [join(REPO, 'test/support/mcp-server.js'), 'stdio', marker];
  const p = await withServer(
    { command: 'node', args, env: { GIVEN: '${MY_TOKEN}' } },
    [
      call('mcp__t__math_add', { a: 2, b: 3 }),
      call('mcp__t__math_add', { a: 'two', b: 3 }),
      call('mcp__t__env', { name: 'GIVEN' }),
      call('mcp__t__env', { name: 'MOCK_KEY' }),
      ...Array.from({ length: 12 }, (_, a) => call('mcp__t__math_add', { a, b: 0 })),
      call('mcp__t__fail'),
    ],
    { MY_TOKEN: 'token-0123456789' },
  );
  const { code, stderr } = await p.run(['--quiet']);
  expect([code, stderr]).toEqual([0, '']);
  expect(shown(p).slice(0, 4)).toEqual(['5', 'Error: a must be number', '[secret:MY_TOKEN]', 'unset']);
  expect(shown(p).at(-1)).toBe('Error: no luck');
  expect(execFileSync('ps', ['axww'], { encoding: 'utf8' })).not.toContain(marker);
});

test('an HTTP server gets its headers, and its session is ended', async () => {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await toolServer().connect(transport);
  const seen = [];
  const http = createServer((request, response) => {
    seen.push(`${request.method} ${request.headers.authorization}`);
    transport.handleRequest(request, response);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());

  const server = {
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    headers: { Authorization: 'Bearer ${MOCK_KEY}' },
  };
  const p = await withServer(server, [call('mcp__t__math_add', { a: 4, b: 5 })]);
  expect((await p.run()).code).toBe(0);
  expect(shown(p)).toEqual(['9']);
  expect([seen[0], seen.at(-1)]).toEqual([`POST Bearer ${KEY}`, `DELETE Bearer ${KEY}`]);
});

test('a server that cannot start fails the step before any request', async () => {
  const p = await withServer({ command: 'sh', args: ['-c', 'echo no database >&2; exit 7'] }, []);
  const { code, stderr } = await p.run();
  expect([code, p.server.requests.length]).toEqual([1, 0]);
  expect(stderr).toContain('MCP server t failed: exit code 7: no database; check mcpServers.t');
});
