/**
 * The provider packages send through this, not through `fetch`. It takes a fifth less CPU in a fan-out, follows no
 * redirect (which would carry a key to another host), and can tell whether a request that failed ever left.
 */
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';

/** A reasoning model, or a local one on a long prompt, can be silent for minutes. */
const SILENCE_MS = 10 * 60_000;

/** What became of one request. */
export interface Wire {
  signal: AbortSignal;
  started?: boolean;
  connected?: boolean;
  response?: Response;
}

/** Jobs share a model, so a request is known by its signal. */
const wires = new WeakMap<object, Wire>();

export function openWire(parent: AbortSignal): Wire {
  const wire = { signal: AbortSignal.any([parent]) };
  wires.set(wire.signal, wire);
  return wire;
}

/** Node 20's own adapters throw outside any promise when their reader cancels. */
const streamOf = (reply: IncomingMessage): ReadableStream =>
  new ReadableStream({
    async start(controller) {
      for await (const chunk of reply) controller.enqueue(chunk);
      controller.close();
    },
    cancel: () => void reply.destroy(),
  });

export const post: typeof fetch = async (address, { signal, headers, body } = {}) => {
  const wire = signal && wires.get(signal);
  // Google's package would continue a long answer by itself.
  if (!wire || wire.started) throw new Error('this request has no reservation');
  wire.started = true;

  const url = new URL(String(address));
  const secure = url.protocol === 'https:';
  const { request } = await (secure ? import('node:https') : import('node:http'));
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method: 'POST', headers: headers as OutgoingHttpHeaders, signal, timeout: SILENCE_MS };
    const sending = request(url, options, resolve).on('error', reject);
    sending.on('timeout', () => sending.destroy(new Error('no reply for 10 minutes')));
    sending.on('socket', (socket) => {
      // A socket that is no longer connecting was kept alive, or comes from a proxy.
      wire.connected = !socket.connecting;
      if (wire.connected) return;
      socket.once(secure ? 'secureConnect' : 'connect', () => {
        wire.connected = true;
      });
    });
    sending.end(body);
  });
  wire.response = new Response(streamOf(reply), {
    status: reply.statusCode,
    headers: reply.headers as Record<string, string>,
  });
  return wire.response;
};
