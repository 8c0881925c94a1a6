import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import anthropic from './protocols/anthropic.js';
import google from './protocols/google.js';
import openai from './protocols/openai.js';
import responses from './protocols/responses.js';

const PROTOCOLS = { anthropic, openai, responses, google };

/**
 * A scripted model on loopback. It answers Anthropic Messages, Chat Completions (`openai`), OpenAI Responses and Gemini
 * under any path prefix, so both `url` and `${url}/v1` serve as a base URL.
 *
 * `handler(request)` gets:
 *   protocol, model, stream, cap    `cap` is the limit on output tokens, if one was sent
 *   system, prompt                  the system text; the text of all user messages, joined
 *   messages                        [{ role: 'user' | 'assistant', text, calls, results }]
 *   tools                           [{ name, schema, namespace?, freeform? }]
 *   results                         [{ id, name, text, error? }], all tool results so far
 *   path, headers, body, raw        as they were sent
 *   closed                          a promise for the end of the connection
 *
 * It gives, or resolves to, the answer's text or:
 *   text, calls                     calls: [{ name, input, namespace?, freeform? }]; a string `input` is sent as it is
 *   usage                           { input = 100, output = 10, cached, cacheWrite, reasoning }: `input` includes the
 *                                   cached and written tokens, and `output` the reasoning. Null: none is reported.
 *   thinking                        signed reasoning, on Anthropic Messages and Responses
 *   finish                          'stop' (default), 'length' or 'filter'; any other is sent as it is
 *   status, headers, error          an HTTP error; `error` is { type, code, message, ... }
 *   error                           without `status`: an error event in mid-stream
 *   after                           the stream fails after this many events, in place of a few with some text
 *   cut                             'reset' or 'end': the stream stops early, with or without a broken connection
 *   edit(events)                    gives the events to send instead, for what is particular to one provider
 *
 * `requests` lists the requests, each with its `reply`. `tally` sums the usage of the replies that were no error.
 */
export async function modelServer(handler) {
  const requests = [];
  const tally = { requests: 0, input: 0, cached: 0, cacheWrite: 0, output: 0, reasoning: 0 };
  const faults = [];

  async function serve(incoming, response) {
    const raw = await readAll(incoming);
    const { pathname } = new URL(incoming.url, 'http://localhost');
    if (/count_?tokens$/i.test(pathname)) return json(response, 200, { input_tokens: 100, totalTokens: 100 });
    const [name, protocol] = Object.entries(PROTOCOLS).find(([, { route }]) => route.test(pathname)) ?? [];
    if (!protocol || incoming.method !== 'POST') return json(response, 404, { error: { message: 'no such route' } });

    const body = JSON.parse(raw);
    const closed = new Promise((resolve) => response.on('close', resolve));
    const sent = { protocol: name, path: incoming.url, headers: incoming.headers, body, raw, closed };
    const request = { ...sent, ...withHistory(protocol.read(body, pathname)) };
    const serial = requests.push(request);
    const reply = withDefaults(await handler(request), serial);
    request.reply = reply;

    const error = { message: `scripted error ${reply.status ?? 'event'}`, ...reply.error };
    if (reply.status) return json(response, reply.status, protocol.error(error, reply.status), reply.headers);
    if (!reply.error) {
      tally.requests++;
      for (const [kind, count] of Object.entries(reply.usage ?? {})) tally[kind] += count;
    }
    if (!request.stream) return json(response, 200, protocol.whole(reply, request), reply.headers);

    let events = protocol.events(reply, request);
    if (reply.cut || reply.error) events = events.slice(0, reply.after ?? protocol.opening);
    if (reply.error) events.push(protocol.errorEvent(error));
    const stream = (reply.edit?.(events) ?? events).map(frame).join('');
    response.writeHead(200, { 'content-type': 'text/event-stream', ...reply.headers });
    if (reply.cut === 'reset') response.write(stream, () => response.destroy());
    else response.end(stream);
  }

  const server = createServer((incoming, response) =>
    serve(incoming, response).catch((fault) => {
      if (fault.code !== 'ECONNRESET') faults.push(fault);
      json(response, 400, { error: { type: 'invalid_request_error', message: `the script threw: ${fault.message}` } });
    }),
  );
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 2048 }), 'listening');
  server.unref();

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    tally,
    /** Rejects if the handler ever threw, so that an assertion inside it fails the test. */
    async close() {
      server.close().closeAllConnections();
      if (faults.length) throw faults[0];
    },
  };
}

function withHistory(request) {
  const messages = request.messages.map((message) => ({ text: '', calls: [], results: [], ...message }));
  const names = new Map(messages.flatMap(({ calls }) => calls.map(({ id, name }) => [id, name])));
  const results = messages.flatMap(({ results }) =>
    results.map((result) => ({ name: names.get(result.id), ...result })),
  );
  const said = messages.filter(({ role, text }) => role === 'user' && text).map(({ text }) => text);
  return { ...request, messages, results, prompt: said.join('\n') };
}

function withDefaults(given, serial) {
  const reply = typeof given === 'string' ? { text: given } : given;
  const usage = { input: 100, cached: 0, cacheWrite: 0, output: 10, reasoning: 0, ...reply.usage };
  const calls = (reply.calls ?? []).map(({ input = {}, ...call }, index) => ({
    id: `call_${serial}_${index}`,
    input,
    json: typeof input === 'string' ? input : JSON.stringify(input),
    ...call,
  }));
  return { text: '', finish: 'stop', ...reply, serial, calls, usage: reply.usage === null ? null : usage };
}

function json(response, status, body, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

const frame = (event) =>
  `${event.type ? `event: ${event.type}\n` : ''}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`;
