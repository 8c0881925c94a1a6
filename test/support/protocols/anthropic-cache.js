import { createHash } from 'node:crypto';

const MOST_MARKS = 4;
const LEAST_TOKENS = 1024;
/** A mark also finds an entry that ends this many blocks before it. */
const LOOKBACK = 20;
const LIFE_MS = 300_000;
export const BYTES_PER_TOKEN = 4;

const asBlocks = (content = []) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

/** The prefix that ends at each block of a request, in the order in which Anthropic reads them. */
function prefixesOf({ model, tools = [], system, messages }) {
  const turns = messages.flatMap(({ role, content }) => asBlocks(content).map((block) => ({ role, ...block })));
  const hash = createHash('sha256').update(model);
  let tokens = 0;
  return [...tools, ...asBlocks(system), ...turns].map(({ cache_control: mark, ...block }) => {
    const json = JSON.stringify(block);
    tokens += Math.ceil(Buffer.byteLength(block.text ?? json) / BYTES_PER_TOKEN);
    return { key: hash.update(json).copy().digest('hex'), tokens, marked: Boolean(mark) };
  });
}

/**
 * Anthropic's prompt cache. Call the function with a request's body as it arrives. It gives the `usage` of the input,
 * and `begin`, which makes what the request wrote readable: call that as the reply begins.
 */
export function promptCache() {
  const lastUse = new Map();
  return (body) => {
    const prefixes = prefixesOf(body);
    const marks = prefixes.filter(({ marked }) => marked);
    if (marks.length > MOST_MARKS) throw new Error(`a request has ${marks.length} cache marks`);
    const inReach = prefixes.filter((_, at) => prefixes.slice(at, at + LOOKBACK).some(({ marked }) => marked));
    const hit = inReach.findLast(({ key }) => Date.now() - lastUse.get(key) < LIFE_MS);
    const entries = marks.filter(({ tokens }) => tokens >= LEAST_TOKENS);
    const cached = hit?.tokens ?? 0;
    return {
      usage: { input: prefixes.at(-1).tokens, cached, cacheWrite: (entries.at(-1)?.tokens ?? cached) - cached },
      begin() {
        for (const { key } of hit ? [hit, ...entries] : entries) lastUse.set(key, Date.now());
      },
    };
  };
}

/** What a model server's `tally` costs at Claude Sonnet 4.5's list prices. */
export const sonnetBill = ({ input, cached, cacheWrite, output }) =>
  ((input - cached - cacheWrite) * 3 + cached * 0.3 + cacheWrite * 3.75 + output * 15) / 1e6;
