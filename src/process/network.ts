/**
 * The ways out of a sandbox that has a network of its own.
 *
 * Before the program starts, a small process in the sandbox listens on loopback there, hands the listening sockets to
 * the runner over Node's IPC channel, and exits. The runner then accepts their connections: on one port as a proxy, and
 * on the others to pass them to the same port of its own loopback. The program does not inherit the channel.
 */
import { type StdioOptions, spawn } from 'node:child_process';
import { connect, Server, type Socket } from 'node:net';
import { createProxy, type ProxyOptions, splice } from './proxy.ts';
import { launch, type Spawn } from './spawn.ts';
import type { Exit, Launch } from './types.ts';

/** It lies above the ports that Linux hands out, and so is unlikely to be one that the program wants. */
const PROXY_PORT = 61080;

const LISTENER = `
const listen = (port, host) => new Promise((resolve, reject) => {
  const server = require('node:net').createServer().on('error', reject);
  server.listen(port, host, () => process.send(port, server, resolve));
});
(async () => {
  for (const port of process.argv.slice(1).map(Number)) {
    await listen(port, '127.0.0.1');
    await listen(port, '::1').catch(() => {});
  }
  process.on('message', () => process.exit()).send('ready');
})();`;

/** The program's own variables, such as NODE_OPTIONS, are not for the listener. */
const START =
  '/usr/bin/env -i NODE_CHANNEL_FD=3 "$1" -e "$2" $3 </dev/null || exit; shift 3; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE; exec "$@" 3>&-';

export interface Network extends Omit<ProxyOptions, 'track'> {
  /** The ports of this machine's loopback that the program may reach. */
  ports: number[];
}

function proxyPortOf({ ports }: Network): number {
  let port = PROXY_PORT;
  while (ports.includes(port)) port++;
  return port;
}

function proxyEnv(port: number): NodeJS.ProcessEnv {
  const url = `http://127.0.0.1:${port}`;
  const local = 'localhost,127.0.0.1,::1';
  const names = ['http_proxy', 'https_proxy', 'all_proxy', 'npm_config_proxy', 'npm_config_https_proxy'];
  const pairs = [...names.map((name) => [name, url]), ['no_proxy', local], ['npm_config_noproxy', local]];
  const inBothCases = pairs.flatMap(([name = '', value]) => [
    [name, value],
    [name.toUpperCase(), value],
  ]);
  return { ...Object.fromEntries(inBothCases), YARN_HTTP_PROXY: url, YARN_HTTPS_PROXY: url, NODE_USE_ENV_PROXY: '1' };
}

/** Gives a command that opens the ways out and then becomes the program. It is for `launchInNetwork` alone. */
export function behindProxy(
  { argv, env }: Pick<Launch, 'argv' | 'env'>,
  network: Network,
): Pick<Launch, 'argv' | 'env'> {
  const port = proxyPortOf(network);
  const ports = [port, ...new Set(network.ports)].join(' ');
  return {
    argv: ['/bin/sh', '-c', START, 'pancode', process.execPath, LISTENER, ports, ...argv],
    env: { ...env, ...proxyEnv(port) },
  };
}

/** Works as `launch` does, and serves the program's connections until it has ended. */
export async function launchInNetwork(options: Launch, network: Network): Promise<Exit> {
  const proxy = createProxy({ ...network, track });
  const servers: Server[] = [];
  const sockets = new Set<Socket>();

  function track(socket: Socket): Socket {
    socket.allowHalfOpen = true;
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    return socket.setNoDelay();
  }

  function serve(server: Server, port: number): void {
    servers.push(server.on('error', () => {}));
    server.on('connection', (socket) => {
      if (port === proxyPortOf(network)) proxy.emit('connection', track(socket));
      else splice(track(socket), track(connect({ host: 'localhost', port, autoSelectFamily: true })));
    });
  }

  const spawnWithChannel: Spawn = (file, args, given) => {
    const child = spawn(file, args, { ...given, stdio: [...(given.stdio as string[]), 'ipc'] as StdioOptions });
    child.on('message', function receive(port, server) {
      if (server instanceof Server) return serve(server, port as number);
      // From here on, whatever is sent could come from the program.
      child.off('message', receive).send('go', () => child.connected && child.disconnect());
    });
    return child;
  };

  try {
    return await launch(options, spawnWithChannel);
  } finally {
    for (const server of servers) server.close();
    for (const socket of sockets) socket.destroy();
  }
}
