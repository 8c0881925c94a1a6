/**
 * The provider packages send through this, not through `fetch`. It takes a fifth less CPU in a fan-out, follows no
 * redirect (which would carry a key to another host), and can tell whether a request that failed ever left.
 */
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';

/** A reasoning model, or a local one on a long prompt, can be silent for minutes. */
const SILENCE_MS = 10 * 60_000;

/** This records what became of one request. */
export interface RequestState {
  signal: AbortSignal;
  started?: boolean;
  connected?: boolean;
  response?: Response;
}

/** Jobs share a model, so a request is known by its signal. */
const requests = new WeakMap<object, RequestState>();

export function trackRequest(parent: AbortSignal): RequestState {
  const state = { signal: AbortSignal.any([parent]) };
  requests.set(state.signal, state);
  return state;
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
  const state = signal && requests.get(signal);
  // Google's package would continue a long answer by itself.
  if (!state || state.started) throw new Error('this request has no reservation');
  state.started = true;

  const url = new URL(String(address));
  const secure = url.protocol === 'https:';
  const { request } = await (secure ? import('node:https') : import('node:http'));
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method: 'POST', headers: headers as OutgoingHttpHeaders, signal, timeout: SILENCE_MS };
    const sending = request(url, options, resolve).on('error', reject);
    sending.on('timeout', () => sending.destroy(new Error('no reply for 10 minutes')));
    sending.on('socket', (socket) => {
      // A socket that is no longer connecting was kept alive, or comes from a proxy.
      state.connected = !socket.connecting;
      if (state.connected) return;
      socket.once(secure ? 'secureConnect' : 'connect', () => {
        state.connected = true;
      });
    });
    sending.end(body);
  });
  state.response = new Response(streamOf(reply), {
    status: reply.statusCode,
    headers: reply.headers as Record<string, string>,
  });
  return state.response;
};
