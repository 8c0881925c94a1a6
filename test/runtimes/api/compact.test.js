import { expect, test } from 'vitest';
import { statedContext } from '../../../src/runtimes/api/limits.ts';
import { apiProject, byStep, call, KEY, PROTOCOLS, repliesProject } from '../../support/api.js';

const TASK = 'Read every page, in order. Keep “this” & {that} as it is.';
const PAGES = Array.from({ length: 400 }, (_, n) => `page-${n + 1} ${'word '.repeat(80)}`).join('\n');
const asksForNotes = ({ prompt }) => prompt.includes('Your context is nearly full');
const lastPage = ({ raw }) => Math.max(0, ...[...raw.matchAll(/page-(\d+)/g)].map(([, page]) => Number(page)));

/** A request as a cache sees it, with four bytes to a token. */
const sequenceOf = ({ tools, system, messages }) =>
  JSON.stringify([tools, system]) +
  messages
    .map(({ text, calls, results }) => [...calls, ...results].map((part) => JSON.stringify(part)).join('') + text)
    .join('');
const tokensOf = (request) => Math.ceil(sequenceOf(request).length / 4);

const REFUSALS = {
  anthropic: (input, context) => `prompt is too long: ${input} tokens > ${context} maximum`,
  openai: (_, context) => `This model's maximum context length is ${context} tokens.`,
  responses: () => 'Your input exceeds the context window of this model.',
  google: (input, context) =>
    `The input token count (${input}) exceeds the maximum number of tokens allowed (${context}).`,
};

/** A model that reads `pages` pages, one a turn, and knows how far it is only from what it is sent. */
function reader({ context, pages, notes = (request) => `Notes: I have read up to page-${lastPage(request)}.` }) {
  return (request) => {
    const { protocol, cap } = request;
    const input = tokensOf(request);
    // On Chat Completions, as on vLLM, the cap must fit too.
    if (input + (protocol === 'openai' ? cap : 0) > context)
      return { status: 400, error: { message: REFUSALS[protocol](input, context) } };
    const page = lastPage(request);
    const next = page < pages ? { calls: [call('read', { path: 'pages', offset: page + 1, limit: 1 })] } : 'Done.';
    const reply = (asksForNotes(request) && notes(request)) || next;
    return { thinking: 'Hmm.', usage: { input, output: 20 }, ...(typeof reply === 'string' ? { text: reply } : reply) };
  };
}

const readerProject = (model, { protocol = 'anthropic', env, step, budget } = {}) =>
  apiProject(model, {
    provider: { protocol },
    agent: { tools: ['read'], readonly: true, maxTurns: 301, env },
    files: { pages: PAGES },
    team: { budget, steps: [{ id: 'work', agent: 'worker', task: TASK, ...step }] },
  });

const answered = ({ server }) => server.requests.filter(({ reply }) => !reply.status);
const refused = ({ server }) => server.requests.filter(({ reply }) => reply.status);
const pagesRead = (p) =>
  answered(p)
    .filter((request) => !asksForNotes(request))
    .flatMap(({ reply }) => reply.calls.map(({ input }) => input.offset));
const upTo = (count) => Array.from({ length: count }, (_, n) => n + 1);

test('300 turns, five times the context, keep the task and the budget, and break the cache only to compact', async () => {
  const context = 8000;
  const p = await readerProject(reader({ context, pages: 300 }), {
    env: { PANCODE_CONTEXT_TOKENS: `${context}` },
    budget: { tokens: 1_400_000 },
  });
  const { code, json, stderr } = await p.run();
  const { requests, tally } = p.server;
  expect(code, stderr).toBe(0);
  expect(pagesRead(p)).toEqual(upTo(300));
  expect(refused(p)).toEqual([]);
  expect(requests.filter(({ prompt }) => !prompt.startsWith(TASK))).toEqual([]);
  expect(json.usage).toMatchObject({ inputTokens: tally.input, outputTokens: tally.output });

  const pairs = requests.slice(1).map((request, n) => [requests[n], request]);
  const breaks = pairs.filter(([before, request]) => !sequenceOf(request).startsWith(sequenceOf(before)));
  const history = pairs.reduce((sum, [before, request]) => sum + Math.max(0, tokensOf(request) - tokensOf(before)), 0);
  expect(history).toBeGreaterThan(5 * context);
  expect(breaks.map(([before]) => before)).toEqual(requests.filter(asksForNotes));
  expect(breaks.length).toBeLessThanOrEqual(9);
  for (const [before, request] of breaks) {
    expect(request.prompt).toContain(before.reply.text);
    expect(tokensOf(request)).toBeLessThan(context / 4);
    // Signed reasoning is bound to all that came before it.
    expect(before.raw).toContain('c2lnbmVk');
    expect(request.raw).not.toContain('c2lnbmVk');
  }
  expect(stderr).toMatch(/compacted at about \d+ tokens, for a context of 8000/);
});

test('a brief stays ahead of the task through each compaction', async () => {
  const p = await readerProject(reader({ context: 2500, pages: 30 }), { step: { brief: 'Read with care.' } });
  expect((await p.run()).code).toBe(0);
  expect(answered(p).filter(asksForNotes)).not.toEqual([]);
  expect(p.server.requests.filter(({ raw }) => !/Read with care\..*Read every page/s.test(raw))).toEqual([]);
});

test.each(PROTOCOLS)('on %s, one refusal teaches it a context whose size is not known', async (protocol) => {
  const p = await readerProject(reader({ context: 2500, pages: 40 }), { protocol });
  const { code, stderr } = await p.run();
  expect(code, stderr).toBe(0);
  expect(pagesRead(p)).toEqual(upTo(40));
  expect(refused(p).filter((request) => !asksForNotes(request))).toHaveLength(1);
  for (const { messages, results } of p.server.requests)
    expect(results.map(({ name }) => name)).toEqual(messages.flatMap(({ calls }) => calls.map(({ name }) => name)));
});

test('a model that works on when asked for notes writes them from a transcript, with no tools', async () => {
  const notes = ({ tools }) => tools.length === 0 && 'From the transcript.';
  const p = await readerProject(reader({ context: 2500, pages: 20, notes }), {
    env: { PANCODE_CONTEXT_TOKENS: '2500' },
  });
  expect((await p.run()).code).toBe(0);
  expect(pagesRead(p)).toEqual(upTo(20));
  expect(p.server.requests.find(({ tools }) => tools.length === 0).prompt).toMatch(/<record>[^<]*page-\d/);
  expect(p.server.requests.at(-1).prompt).toContain('From the transcript.');
});

test('a retry continues a compacted conversation, and its message outlasts later compactions', async () => {
  const retried = ({ prompt }) => prompt.includes('pageCount', prompt.indexOf('pageCount') + 1);
  const p = await readerProject(
    (request) => {
      const reply = reader({ context: 2500, pages: retried(request) ? 55 : 20 })(request);
      return reply.text === 'Done.' ? { ...reply, text: retried(request) ? '{"pageCount": 55}' : '{}' } : reply;
    },
    { env: { PANCODE_CONTEXT_TOKENS: '2500' }, step: { output: { type: 'object', required: ['pageCount'] } } },
  );
  const { json } = await p.run();
  const { requests } = p.server;
  expect(json.steps[0].output).toEqual({ pageCount: 55 });
  expect(pagesRead(p)).toEqual(upTo(55));
  const retry = requests.findIndex(({ reply }) => reply.text === '{}') + 1;
  expect(requests.slice(retry).filter(asksForNotes).length).toBeGreaterThan(1);
  expect(requests.at(-1).prompt).toContain(requests[retry].messages.at(-1).text);
  expect(requests.at(-1).prompt.split(TASK)).toHaveLength(2);
});

test('notes that the budget cannot pay for are not asked for', async () => {
  const model = reader({ context: 2500, pages: 40 });
  const budget = { tokens: 200_000 };
  const p = await readerProject(
    (request) => {
      const reply = model(request);
      // The reply that fills the context also spends nearly all that is left.
      const rest = budget.tokens - p.server.tally.input - p.server.tally.output;
      return request.results.length === 5 ? { ...reply, usage: { input: 2400, output: rest - 2400 - 2000 } } : reply;
    },
    { env: { PANCODE_CONTEXT_TOKENS: '2500' }, budget },
  );
  expect((await p.run()).code).toBe(4);
  expect(p.server.requests).toHaveLength(6);
});

test('a result larger than the context is cut, a reply that fills it is asked for again, and a task is never cut', async () => {
  const tooLong = { status: 400, error: { message: 'prompt is too long: 9000 tokens > 3000 maximum' } };
  const look = { calls: [call('ls', { path: 'many' })] };
  const full = { text: 'It is', finish: 'length', usage: { input: 2900, output: 100 } };
  const p = await repliesProject(
    {
      result: [look, tooLong, 'Done.'],
      reply: [look, full, 'Done.'],
      twice: [look, tooLong],
      task: tooLong,
    },
    { env: { PANCODE_MAX_OUTPUT_TOKENS: '300' } },
  );
  p.write(Object.fromEntries(upTo(100).map((n) => [`many/${n}-${'é'.repeat(100)}`, ''])));
  const { json } = await p.run();
  expect(byStep(json, 'output')).toMatchObject({ result: 'Done.', reply: 'Done.' });
  expect(p.sent('result').at(-1).prompt).toContain('[… cut …]');
  expect(tokensOf(p.sent('result').at(-1))).toBeLessThan(1500);
  expect(byStep(json, 'reason').twice).toContain('do not fit the context');
  expect(p.sent('twice')).toHaveLength(3);
  expect(byStep(json, 'reason').task).toContain('do not fit the context');
  expect(p.sent('task')).toHaveLength(1);
});

test("a listed model's context needs no setting, and its cap leaves room for the input", async () => {
  const counts = [150_000, 170_000];
  const p = await apiProject(
    (request) =>
      counts.length ? { calls: [call('ls')], usage: { input: counts.shift() } } : `${asksForNotes(request)}`,
    {
      agent: { model: 'anthropic/claude-haiku-4-5' },
      env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
    },
  );
  expect((await p.run()).code).toBe(0);
  const { requests } = p.server;
  expect(requests.map(asksForNotes)).toEqual([false, false, true, false]);
  expect(requests.map(({ cap }) => Math.ceil(cap / 2000) * 2000)).toEqual([64_000, 50_000, 30_000, 64_000]);
});

test('a context that is no number is refused before any request', async () => {
  const p = await readerProject(() => 'Done.', { env: { PANCODE_CONTEXT_TOKENS: '32k' } });
  expect((await p.run()).json.reason).toContain('PANCODE_CONTEXT_TOKENS must be a whole number');
  expect(p.server.requests).toEqual([]);
});

test.each([
  ['input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000', 200_000],
  ["This endpoint's maximum context length is 131,072 tokens. However, you requested about 140,000", 131_072],
  ['request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it', 8192],
  ['The input is over the context window of 128k tokens', Infinity],
])('the refusal %j states a context of %d', (words, context) => {
  expect(statedContext(words)).toBe(context);
});
