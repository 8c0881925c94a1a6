import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { expect, onTestFinished, test } from 'vitest';
import { proxyFor } from '../../../src/runtimes/proxy.ts';
import { apiProject, byStep, call, calling, KEY, shown } from '../../support/api.js';
import { toolServer } from '../../support/mcp-server.js';
import { behindTls, hasOpenssl } from '../../support/tls.js';

/** A proxy on loopback. It acts on the user's name: `refused` gets 403, `stranger` 407, and `ignored` no answer. */
async function proxyServer() {
  const seen = [];
  const sockets = [];
  function userOf({ method, url, headers }) {
    const login = atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '');
    seen.push({ method, url, login, headers });
    return login.split(':')[0];
  }
  const server = createServer((request, response) => {
    if (userOf(request) === 'stranger') return response.writeHead(407).end();
    const { method, headers } = request;
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    request.pipe(forward(request.url, { method, headers }, relay).on('error', () => response.destroy()));
  });
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  server.on('connect', (request, socket) => {
    const user = userOf(request);
    if (user === 'ignored') return;
    if (user === 'refused') return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const target = connect(Number(request.url.split(':')[1]), '127.0.0.1').on('error', () => socket.destroy());
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(target).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const host = `127.0.0.1:${server.address().port}`;
  return { seen, host, as: (user) => `http://${user}:hunter%402@${host}` };
}

const stepWith = (id, env, model = 'mock/m1') => ({
  id,
  agent: { name: id, model, env, readonly: true },
  task: 'Do it.',
  needs: [],
});

test.runIf(hasOpenssl)('HTTPS_PROXY gives a tunnel, in which a dropped request counts as spent', async () => {
  const proxy = await proxyServer();
  const p = await apiProject(calling([call('ls')]), { agent: { readonly: true } });
  const front = await behindTls(p, { drops: 1 });
  const { json } = await p.run([], { env: { ...front.trust, HTTPS_PROXY: proxy.as('me') } });
  expect(json.text).toBe('Done.');
  expect(Math.floor(json.usage.inputTokens / 16_384)).toBe(1);
  expect(proxy.seen[0]).toMatchObject({ method: 'CONNECT', url: front.host, login: 'me:hunter@2' });
  expect(JSON.stringify(proxy.seen)).not.toContain(KEY);
});

test('plain HTTP follows HTTP_PROXY and NO_PROXY, in either case', async () => {
  const proxy = await proxyServer();
  const steps = [
    stepWith('upper', { HTTP_PROXY: proxy.as('upper'), NO_PROXY: 'other.example, 127.0.0.1:1' }),
    stepWith('lower', { http_proxy: proxy.as('lower').replace('http://', ''), HTTP_PROXY: proxy.as('second') }),
    stepWith('except', { HTTP_PROXY: proxy.as('except'), NO_PROXY: 'other.example,127.0.0.1' }),
    stepWith('all', { HTTP_PROXY: proxy.as('all'), no_proxy: '*' }),
    stepWith('scheme', { HTTPS_PROXY: proxy.as('scheme') }),
    stepWith('ollama', { HTTP_PROXY: proxy.as('ollama') }, 'ollama/m1'),
  ];
  const p = await apiProject(() => 'Done.', { team: { steps }, env: (url) => ({ OLLAMA_BASE_URL: url }) });
  const { code } = await p.run();
  expect(code).toBe(0);
  expect(proxy.seen.map(({ login }) => login).sort()).toEqual(['lower:hunter@2', 'upper:hunter@2']);
  expect(proxy.seen[0].url).toBe(`${p.server.url}/chat/completions`);
});

test.each([
  ['http://localhost:1234/v1', 'proxy.example:3128', undefined],
  ['http://127.0.0.1:8080/v1', 'http://me:pass@proxy.example', undefined],
  ['http://[::1]:8080/mcp', 'http://proxy.example', undefined],
  ['http://localhost:1234/v1', 'localhost:3128', 'HTTP_PROXY'],
  ['http://localhost.example/v1', 'proxy.example:3128', 'HTTP_PROXY'],
])('a server on this machine is reached only through a proxy on it: %s with %s', (url, HTTP_PROXY, variable) => {
  expect(proxyFor(new URL(url), { HTTP_PROXY })?.variable).toBe(variable);
});

test.runIf(hasOpenssl)('a proxy that fails is named without its password, and costs nothing', async () => {
  const proxy = await proxyServer();
  const steps = [
    stepWith('refused', { HTTPS_PROXY: proxy.as('refused') }),
    stepWith('untrusted', { HTTPS_PROXY: proxy.as('me') }),
    stepWith('wrong', { HTTPS_PROXY: proxy.as('me').replace('http', 'ftp') }),
    stepWith('stranger', { HTTP_PROXY: proxy.as('stranger') }, 'openai/gpt-5.5'),
    { ...stepWith('ignored', { HTTPS_PROXY: proxy.as('ignored') }), timeout: '1s' },
  ];
  const env = (url) => ({ OPENAI_BASE_URL: url, OPENAI_API_KEY: KEY });
  const p = await apiProject(() => 'Done.', { team: { steps }, env });
  await behindTls(p);
  const { json, stderr } = await p.run();
  expect(byStep(json, 'reason')).toEqual({
    refused: expect.stringMatching(/403.*check its address, HTTPS_PROXY and NO_PROXY/),
    untrusted: expect.stringMatching(/self.signed certificate/),
    wrong: expect.stringContaining('HTTPS_PROXY must be a URL'),
    stranger: expect.stringMatching(/407.*HTTP_PROXY/),
    ignored: expect.stringContaining('1s'),
  });
  expect(json.usage.costUsd).toBe(0);
  expect(stderr).not.toContain('hunter');
});

test('an MCP server on HTTP is reached through the proxy too', async () => {
  const proxy = await proxyServer();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await toolServer().connect(transport);
  const http = createServer((request, response) => transport.handleRequest(request, response));
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${http.address().port}/mcp`;
  const p = await apiProject(calling([call('mcp__t__math_add', { a: 2, b: 3 })]), {
    agent: { mcp: ['t'], readonly: true },
    team: { mcpServers: { t: { url } } },
    env: { HTTP_PROXY: proxy.as('me') },
  });
  await p.run();
  expect(shown(p)).toEqual(['5']);
  expect(proxy.seen).toContainEqual(expect.objectContaining({ method: 'POST', url }));
});
