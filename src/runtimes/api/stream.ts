import type {
  LanguageModelV3FinishReason,
  LanguageModelV3ReasoningPart,
  LanguageModelV3StreamPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
  LanguageModelV3Usage,
} from '@ai-sdk/provider';

type Prose = LanguageModelV3TextPart | LanguageModelV3ReasoningPart;

/** This is one whole reply of the model. */
export interface Reply {
  /** The content is as it is sent back in later requests, with the signatures that providers put on reasoning. */
  content: (Prose | LanguageModelV3ToolCallPart)[];
  text: string;
  /** `input` is undefined if the model wrote no JSON object. */
  calls: { id: string; name: string; input?: object }[];
  finish: LanguageModelV3FinishReason;
  usage: LanguageModelV3Usage;
}

function parseInput(json: string): object | undefined {
  try {
    const input = JSON.parse(json.trim() || '{}');
    return input?.constructor === Object ? input : undefined;
  } catch {
    return undefined;
  }
}

/** Throws what an error event holds, or an error if the stream ends early. */
export async function readReply(stream: ReadableStream<LanguageModelV3StreamPart>): Promise<Reply> {
  const content: Reply['content'] = [];
  const calls: Reply['calls'] = [];
  const open = new Map<string, Prose>();
  let end: Pick<Reply, 'finish' | 'usage'> | undefined;

  for await (const event of stream) {
    switch (event.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = event.type.startsWith('text') ? 'text' : 'reasoning';
        const part: Prose = open.get(type + event.id) ?? { type, text: '' };
        if (!open.has(type + event.id)) content.push(part);
        open.set(type + event.id, part);
        if ('delta' in event) part.text += event.delta;
        part.providerOptions = event.providerMetadata ?? part.providerOptions;
        break;
      }
      case 'tool-call': {
        const { toolCallId, toolName, providerMetadata } = event;
        const input = parseInput(event.input);
        calls.push({ id: toolCallId, name: toolName, input });
        content.push({
          type: 'tool-call',
          toolCallId,
          toolName,
          input: input ?? {},
          providerOptions: providerMetadata,
        });
        break;
      }
      case 'finish':
        end = { finish: event.finishReason, usage: event.usage };
        break;
      case 'error':
        throw event.error;
    }
  }
  // Some packages make up a finish event when the stream just stops.
  if (!end || (end.finish.unified === 'other' && !end.finish.raw)) throw new Error('the reply ended early');

  const texts = content.flatMap((part) => (part.type === 'text' ? part.text : []));
  // Providers refuse a blank text block in a request.
  const kept = content.filter((part) => part.type !== 'text' || part.text.trim());
  return { ...end, content: kept, calls, text: texts.join('') };
}
