import { halves, textOf } from './text.js';

const STATUSES = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
};
const route = /\/models\/(.+):(generateContent|streamGenerateContent)$/;

function result({ id, name, response }) {
  const value = response.content ?? response.output ?? response.error ?? response;
  return { id, name, text: typeof value === 'string' ? value : JSON.stringify(value), error: 'error' in response };
}

function read(body, path) {
  const [, model, method] = route.exec(path);
  return {
    model,
    stream: method === 'streamGenerateContent',
    cap: body.generationConfig?.maxOutputTokens,
    system: textOf(body.systemInstruction?.parts),
    tools: (body.tools ?? [])
      .flatMap((group) => group.functionDeclarations ?? [])
      .map((tool) => ({ name: tool.name, schema: tool.parametersJsonSchema ?? tool.parameters })),
    messages: body.contents.map(({ role, parts }) => ({
      role: role === 'model' ? 'assistant' : 'user',
      text: textOf(parts),
      calls: parts.flatMap((part) => part.functionCall ?? []).map(({ id, name, args }) => ({ id, name, input: args })),
      results: parts.flatMap((part) => part.functionResponse ?? []).map(result),
    })),
  };
}

const chunk = ({ serial }, { model }, parts, finishReason) => ({
  candidates: [{ index: 0, content: { role: 'model', parts }, finishReason }],
  modelVersion: model,
  responseId: `response-${serial}`,
});

function whole(reply, request, text = reply.text) {
  const { calls, finish, usage } = reply;
  const parts = [
    ...(text || !calls.length ? [{ text }] : []),
    ...calls.map(({ name, input }) => ({ functionCall: { name, args: input }, thoughtSignature: 'c2lnbmVk' })),
  ];
  return {
    ...chunk(reply, request, parts, { stop: 'STOP', length: 'MAX_TOKENS', filter: 'SAFETY' }[finish] ?? finish),
    usageMetadata: usage && {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output - usage.reasoning,
      thoughtsTokenCount: usage.reasoning,
      totalTokenCount: usage.input + usage.output,
    },
  };
}

const error = (given, code) => ({ error: { code, status: STATUSES[code] ?? 'INTERNAL', ...given } });

export default {
  route,
  read,
  whole,
  events(reply, request) {
    const [first = '', rest = ''] = halves(reply.text);
    return [chunk(reply, request, [{ text: first }]), whole(reply, request, rest)];
  },
  opening: 1,
  error,
  errorEvent: (given) => error(given, 503),
};
