import { halves, isSystem, parsed, textOf } from './text.js';

const CODES = { 401: 'invalid_api_key', 404: 'model_not_found', 429: 'rate_limit_exceeded' };

const head = ({ serial }, { model }, object) => ({ id: `chatcmpl-${serial}`, object, created: 1, model });

const reason = ({ finish, calls }) =>
  ({ stop: calls.length ? 'tool_calls' : 'stop', filter: 'content_filter' })[finish] ?? finish;

const usageOf = ({ usage }) =>
  usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached },
    completion_tokens_details: { reasoning_tokens: usage.reasoning },
  };

const toolCall = ({ id, name }, json) => ({ id, type: 'function', function: { name, arguments: json } });

function message({ role, content, tool_calls, tool_call_id }) {
  if (role === 'tool') return { role: 'user', results: [{ id: tool_call_id, text: textOf(content) }] };
  const calls = (tool_calls ?? []).map(({ id, function: call }) => ({
    id,
    name: call?.name,
    input: parsed(call?.arguments),
  }));
  return { role, text: textOf(content), calls };
}

function events(reply, request) {
  const base = head(reply, request, 'chat.completion.chunk');
  const chunk = (delta, finish_reason = null) => ({ ...base, choices: [{ index: 0, delta, finish_reason }] });
  const counted = reply.usage && request.body.stream_options?.include_usage;
  return [
    chunk({ role: 'assistant', content: '' }),
    ...halves(reply.text).map((content) => chunk({ content })),
    ...reply.calls.flatMap((call, index) => [
      chunk({ tool_calls: [{ index, ...toolCall(call, '') }] }),
      ...halves(call.json).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })),
    ]),
    chunk({}, reason(reply)),
    ...(counted ? [{ ...base, choices: [], usage: usageOf(reply) }] : []),
    '[DONE]',
  ];
}

export default {
  route: /\/chat\/completions$/,
  read: (body) => ({
    model: body.model,
    stream: Boolean(body.stream),
    cap: body.max_completion_tokens ?? body.max_tokens,
    system: textOf(body.messages.filter(isSystem).map(({ content }) => ({ text: textOf(content) }))),
    tools: (body.tools ?? []).map((tool) => ({ name: tool[tool.type].name, schema: tool.function?.parameters })),
    messages: body.messages.filter((sent) => !isSystem(sent)).map(message),
  }),
  whole: (reply, request) => ({
    ...head(reply, request, 'chat.completion'),
    choices: [
      {
        index: 0,
        message: {
          role: 'assistant',
          content: reply.text || null,
          tool_calls: reply.calls.length ? reply.calls.map((call) => toolCall(call, call.json)) : undefined,
        },
        finish_reason: reason(reply),
      },
    ],
    usage: usageOf(reply),
  }),
  events,
  opening: 2,
  error: (error, status) => ({
    error: { type: status < 500 ? 'invalid_request_error' : 'server_error', code: CODES[status] ?? null, ...error },
  }),
  errorEvent: (error) => ({ error: { type: 'server_error', ...error } }),
};
