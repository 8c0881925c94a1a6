import { halves, textOf } from './text.js';

const ERRORS = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

const blocks = (content, type) => (Array.isArray(content) ? content.filter((block) => block.type === type) : []);

const whole = ({ serial, thinking, text, calls, finish, usage }, { model }) => ({
  id: `msg_${serial}`,
  type: 'message',
  role: 'assistant',
  model,
  content: [
    ...(thinking ? [{ type: 'thinking', thinking, signature: 'c2lnbmVk' }] : []),
    ...(text ? [{ type: 'text', text }] : []),
    ...calls.map(({ id, name, input }) => ({ type: 'tool_use', id, name, input })),
  ],
  stop_reason:
    { stop: calls.length ? 'tool_use' : 'end_turn', length: 'max_tokens', filter: 'refusal' }[finish] ?? finish,
  stop_sequence: null,
  usage: {
    input_tokens: usage ? usage.input - usage.cached - usage.cacheWrite : 0,
    cache_read_input_tokens: usage?.cached,
    cache_creation_input_tokens: usage?.cacheWrite,
    output_tokens: usage?.output ?? 0,
  },
});

/** A block's streamed fields as they start, and the deltas that fill them. */
function streamed({ type, id, text, thinking, signature }, { calls }) {
  if (type === 'text') return [{ text: '' }, halves(text).map((text) => ({ type: 'text_delta', text }))];
  if (type === 'thinking') {
    const deltas = [
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature },
    ];
    return [{ thinking: '', signature: '' }, deltas];
  }
  const { json } = calls.find((call) => call.id === id);
  return [{ input: {} }, halves(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }))];
}

function events(reply, request) {
  const { content, stop_reason, usage, ...message } = whole(reply, request);
  const start = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  return [
    { type: 'message_start', message: start },
    ...content.flatMap((block, index) => {
      const [empty, deltas] = streamed(block, reply);
      return [
        { type: 'content_block_start', index, content_block: { ...block, ...empty } },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    }),
    {
      type: 'message_delta',
      delta: { stop_reason, stop_sequence: null },
      usage: { output_tokens: usage.output_tokens },
    },
    { type: 'message_stop' },
  ];
}

export default {
  route: /\/messages$/,
  read: (body) => ({
    model: body.model,
    stream: Boolean(body.stream),
    cap: body.max_tokens,
    system: textOf(body.system),
    tools: (body.tools ?? []).map(({ name, input_schema }) => ({ name, schema: input_schema })),
    messages: body.messages.map(({ role, content }) => ({
      role,
      text: textOf(content),
      calls: blocks(content, 'tool_use').map(({ id, name, input }) => ({ id, name, input })),
      results: blocks(content, 'tool_result').map((block) => ({
        id: block.tool_use_id,
        text: textOf(block.content),
        error: block.is_error,
      })),
    })),
  }),
  whole,
  events,
  /** How many events a stream that fails still sends. */
  opening: 3,
  error: (error, status) => ({ type: 'error', error: { type: ERRORS[status] ?? 'api_error', ...error } }),
  errorEvent: (error) => ({ type: 'error', error: { type: 'overloaded_error', ...error } }),
};
