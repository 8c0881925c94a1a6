/** An HTTP proxy that lets only some hosts through. It tunnels TLS, and so never sees what is in it. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import { messageOf } from '../core/errors.ts';

export interface ProxyOptions {
  /** Gives the reason to refuse a connection, or nothing to allow it. */
  refusal(host: string, port: number): string | undefined;
  /** The user's own proxy, if this names one, is the way on. */
  env: NodeJS.ProcessEnv;
  /** Is given each connection that the proxy makes, since one may outlast its client. */
  track(socket: Socket): Socket;
}

interface Target {
  host: string;
  port: number;
}

const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, '');

const targetOf = ({ hostname, port, protocol }: URL): Target => ({
  host: hostname.replace(/\.$/, ''),
  port: Number(port || (protocol === 'https:' ? 443 : 80)),
});

function upstreamFor({ host, port }: Target, scheme: 'http' | 'https', env: NodeJS.ProcessEnv): URL | undefined {
  const variable = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  const exempts = (entry: string): boolean => {
    const name = entry.replace(/^\*?\./, '').replace(new RegExp(`:${port}$`), '');
    return entry === '*' || host === name || host.endsWith(`.${name}`);
  };
  const proxy = variable(`${scheme}_proxy`) || variable('all_proxy');
  if (
    !proxy ||
    variable('no_proxy')
      .toLowerCase()
      .split(/[\s,]+/)
      .some(exempts)
  )
    return undefined;
  const url = URL.parse(proxy.includes('://') ? proxy : `http://${proxy}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('your proxy is no http: or https: address');
  return url;
}

function loginTo(upstream: URL | undefined): Record<string, string> {
  if (!upstream?.username) return {};
  const login = Buffer.from(decode(`${upstream.username}:${upstream.password}`)).toString('base64');
  return { 'proxy-authorization': `Basic ${login}` };
}

function dial(target: Target, upstream: URL | undefined): Socket {
  const { host: name, port } = upstream ? targetOf(upstream) : target;
  const host = unbracketed(name);
  if (upstream?.protocol === 'https:') return connectTls({ host, port, servername: isIP(host) ? undefined : host });
  return connect({ host, port });
}

/** Joins two connections until either has closed. */
export function splice(one: Duplex, other: Duplex): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as [Duplex, Duplex][]) {
    from.pipe(to);
    from.on('error', () => to.destroy());
    from.on('close', () => from.readableEnded || to.destroy());
  }
}

async function openTunnel(target: Target, { env, track }: ProxyOptions): Promise<Duplex> {
  const upstream = upstreamFor(target, 'https', env);
  const socket = track(dial(target, upstream)).on('error', () => {});
  await once(socket, 'connect');
  if (!upstream) return socket;

  const path = `${target.host}:${target.port}`;
  const headers = { host: path, ...loginTo(upstream) };
  const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  const [{ statusCode }, , head] = await once(asking, 'connect');
  socket.unshift(head);
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`your proxy answered ${statusCode}`);
}

async function tunnel({ url }: IncomingMessage, client: Duplex, head: Buffer, options: ProxyOptions): Promise<void> {
  client.on('error', () => {});
  const refuse = (status: string, why: string): void =>
    void client.resume().end(`HTTP/1.1 ${status}\r\nconnection: close\r\n\r\n${why}\n`);
  try {
    const target = targetOf(new URL(`https://${url}`));
    const refusal = options.refusal(target.host, target.port);
    if (refusal) return refuse('403 Forbidden', refusal);
    const socket = await openTunnel(target, options);
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    socket.write(head);
    splice(client, socket);
  } catch (error) {
    refuse('502 Bad Gateway', `pancode could not reach ${url}: ${messageOf(error)}`);
  }
}

function forward(incoming: IncomingMessage, response: ServerResponse, options: ProxyOptions): void {
  function fail(error: unknown): void {
    if (response.headersSent) response.destroy();
    else response.writeHead(502).end(`pancode could not reach ${incoming.headers.host}: ${messageOf(error)}\n`);
  }
  try {
    const url = new URL(incoming.url ?? '');
    const target = targetOf(url);
    const refusal = options.refusal(target.host, target.port);
    if (refusal) return void response.writeHead(403).end(`${refusal}\n`);
    if (url.protocol !== 'http:') throw new Error(`${url.protocol} needs CONNECT`);

    const upstream = upstreamFor(target, 'http', options.env);
    const { 'proxy-authorization': _login, 'proxy-connection': _connection, ...given } = incoming.headers;
    const outgoing = request({
      method: incoming.method,
      path: (upstream ? url.origin : '') + url.pathname + url.search,
      headers: { ...given, host: url.host, connection: 'close', ...loginTo(upstream) },
      createConnection: () => options.track(dial(target, upstream)),
    });
    outgoing.on('error', fail).on('response', (reply) => {
      // A server can send a status or a header that Node reads but refuses to write.
      try {
        reply.on('error', fail).pipe(response.writeHead(reply.statusCode ?? 502, reply.rawHeaders));
      } catch {
        response.destroy();
      }
    });
    response.on('close', () => outgoing.destroy());
    incoming.pipe(outgoing);
  } catch (error) {
    fail(error);
  }
}

/** It listens nowhere, and is given each connection as a `connection` event. */
export const createProxy = (options: ProxyOptions): Server =>
  createServer((incoming, response) => forward(incoming, response, options)).on('connect', (incoming, client, head) =>
    tunnel(incoming, client, head, options),
  );
