/** Hosts on loopback, for agents that have a `network`. */
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';

/** Gives `{ port, seen }`. `seen` lists the path of each request. */
export async function mockHost({ onTestFinished }, answer, host = '127.0.0.1') {
  const seen = [];
  const server = createServer((incoming, response) => {
    seen.push(incoming.url);
    if (typeof answer === 'function') answer(incoming, response);
    else response.end(answer);
  });
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, port: server.address().port, seen };
}

/** The user's own proxy. It leads each name in `ports` to that port of loopback, and refuses all others. */
export async function userProxy(context, ports) {
  const asked = [];
  const logins = new Set();
  function portFor({ method, headers }, url) {
    asked.push(`${method} ${url.host}`);
    logins.add(atob(headers['proxy-authorization']?.slice('Basic '.length) ?? ''));
    return ports[url.hostname];
  }
  const { server, port } = await mockHost(context, (incoming, response) => {
    const url = new URL(incoming.url);
    const port = portFor(incoming, url);
    if (!port) return response.writeHead(403).end();
    const { method, headers } = incoming;
    const options = { host: '127.0.0.1', port, method, headers, path: url.pathname + url.search };
    const outgoing = request(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  server.on('connect', (incoming, client) => {
    const port = portFor(incoming, new URL(`http://${incoming.url}`));
    client.on('error', () => {});
    if (!port) return client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const socket = connect(port, '127.0.0.1').on('error', () => client.destroy());
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(socket).pipe(client);
  });
  return { port, url: `http://127.0.0.1:${port}`, asked, logins };
}
