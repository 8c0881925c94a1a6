import openai from './openai.js';
import { halves, isSystem, parsed, textOf } from './text.js';

const toolsOf = (tools, namespace) =>
  (tools ?? []).flatMap((tool) =>
    tool.type === 'namespace'
      ? toolsOf(tool.tools, tool.name)
      : { name: tool.name ?? tool.type, schema: tool.parameters, namespace, freeform: tool.type === 'custom' },
  );

function message(item) {
  if (item.role) return { role: item.role, text: textOf(item.content) };
  if (item.type?.endsWith('_call_output')) {
    return { role: 'user', results: [{ id: item.call_id, text: textOf(item.output) }] };
  }
  if (!item.type?.endsWith('_call')) return [];
  const input = item.input ?? parsed(item.arguments);
  return { role: 'assistant', calls: [{ id: item.call_id, name: item.name, input }] };
}

function read(body) {
  const items = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input;
  const system = [body.instructions, ...items.filter(isSystem).map(({ content }) => textOf(content))];
  return {
    model: body.model,
    stream: Boolean(body.stream),
    cap: body.max_output_tokens,
    system: system.filter(Boolean).join('\n'),
    tools: toolsOf(body.tools),
    messages: items.filter((item) => !isSystem(item)).flatMap(message),
  };
}

function whole({ serial, thinking, text, calls, finish, usage }, { model }) {
  const reason = finish !== 'stop' && ({ length: 'max_output_tokens', filter: 'content_filter' }[finish] ?? finish);
  const content = [{ type: 'output_text', text, annotations: [] }];
  const said = { type: 'message', id: `msg_${serial}`, role: 'assistant', content };
  const thought = { type: 'reasoning', id: `rs_${serial}`, summary: [], encrypted_content: 'c2lnbmVk' };
  const called = calls.map(({ id, name, namespace, freeform, json }) => ({
    ...(freeform ? { type: 'custom_tool_call', input: json } : { type: 'function_call', arguments: json }),
    id: `fc_${id}`,
    call_id: id,
    name,
    namespace,
  }));
  return {
    id: `resp_${serial}`,
    object: 'response',
    created_at: 1,
    model,
    status: reason ? 'incomplete' : 'completed',
    incomplete_details: reason ? { reason } : null,
    output: [thinking && thought, text && said, ...called]
      .filter(Boolean)
      .map((item) => ({ ...item, status: 'completed' })),
    usage: usage && {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cached },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
      total_tokens: usage.input + usage.output,
    },
  };
}

/** For each kind of item: the field that is streamed, its value at the start, and the name of its events. */
const STREAMED = {
  reasoning: ['summary', [], 'reasoning_summary_text'],
  message: ['content', [], 'output_text'],
  function_call: ['arguments', '', 'function_call_arguments'],
  custom_tool_call: ['input', '', 'custom_tool_call_input'],
};

function events(reply, request) {
  const response = whole(reply, request);
  return [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } },
    ...response.output.flatMap((item, output_index) => {
      const [field, empty, name] = STREAMED[item.type];
      const at = { item_id: item.id, output_index, content_index: 0 };
      return [
        { type: 'response.output_item.added', output_index, item: { ...item, status: 'in_progress', [field]: empty } },
        ...halves(textOf(item[field])).map((delta) => ({ type: `response.${name}.delta`, ...at, delta })),
        { type: 'response.output_item.done', output_index, item },
      ];
    }),
    { type: `response.${response.status}`, response },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}

export default {
  route: /\/responses$/,
  read,
  whole,
  events,
  opening: 3,
  error: openai.error,
  errorEvent: (error) => ({
    type: 'error',
    sequence_number: 3,
    error: { type: 'server_error', code: 'server_error', param: null, ...error },
  }),
};
