import { describe, expect, test } from 'vitest';
import { apiProject, call, KEY, toolNames } from '../../support/api.js';

const KEY_HEADER = {
  anthropic: 'x-api-key',
  google: 'x-goog-api-key',
  openai: 'authorization',
  responses: 'authorization',
};

describe.each(Object.keys(KEY_HEADER))('over the %s protocol', (protocol) => {
  test('an agent edits the repository, and the next gets its answer and diff', async () => {
    const usage = { input: 1000, cached: 400, output: 50, reasoning: 20 };
    const turns = [
      { thinking: 'Hmm.', text: 'Looking.', calls: [call('read', { path: 'sum.js' })] },
      { calls: [call('edit', { path: 'sum.js', old_string: 'a - b', new_string: 'a + b' })] },
      { text: 'Fixed the sign ✓; a 429 or rate limit was not the cause.' },
    ];
    const p = await apiProject(
      ({ prompt, results }) => ({
        usage,
        ...(prompt.startsWith('Review') ? { text: 'Good.' } : turns[results.length]),
      }),
      {
        provider: { protocol, price: { input: 3, output: 15, cachedInput: 0.5 } },
        files: { 'sum.js': 'const sum = (a, b) => a - b;\n', 'AGENTS.md': 'Keep {{braces}} & <tags>.' },
        team: {
          steps: [
            { agent: 'worker', task: 'Fix sum.' },
            { agent: 'reviewer', task: 'Review it.' },
          ],
        },
      },
    );
    const { code, json, stderr } = await p.run(['--quiet']);
    expect([code, json.text, stderr]).toEqual([0, 'Good.', '']);
    expect(p.read('sum.js')).toBe('const sum = (a, b) => a + b;\n');

    const [first, second, , review] = p.server.requests;
    expect(first).toMatchObject({ protocol, model: 'm1', stream: true, prompt: 'Fix sum.' });
    expect(first.headers[KEY_HEADER[protocol]]).toContain(KEY);
    expect(first.system).toMatch(/^Work\.[\s\S]*Keep \{\{braces\}\} & <tags>\./);
    expect(toolNames(first)).toEqual(['read', 'grep', 'find', 'ls', 'write', 'edit', 'bash']);
    expect(second.results).toMatchObject([{ name: 'read', text: '1\tconst sum = (a, b) => a - b;' }]);
    expect(review.prompt).toContain(turns[2].text);
    expect(review.prompt).toContain('+const sum = (a, b) => a + b;');

    expect(json.usage).toMatchObject({ inputTokens: 4000, outputTokens: 200 });
    expect(json.usage.costUsd).toBeCloseTo((4 * (600 * 3 + 400 * 0.5 + 50 * 15)) / 1e6, 10);
    // Providers want their signature on the model's reasoning back.
    if (protocol !== 'openai') expect(second.raw).toContain('"c2lnbmVk"');
    if (protocol === 'responses') expect(second.body).toMatchObject({ store: false, tools: { 0: { strict: false } } });
  });
});

test('Anthropic caches the system prompt and the latest turn, and cache writes cost their list price', async () => {
  const usage = { input: 1000, cached: 300, cacheWrite: 600, output: 10 };
  const p = await apiProject(
    ({ results }) => ({ usage, ...(results.length < 2 ? { calls: [call('ls')] } : { text: 'Done.' }) }),
    {
      agent: { model: 'anthropic/claude-sonnet-4-5' },
      env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
    },
  );
  const { json } = await p.run();
  const { body, raw, path } = p.server.requests.at(-1);
  expect(path).toBe('/v1/messages');
  expect(body.system[0].cache_control).toEqual({ type: 'ephemeral' });
  expect(body.messages.at(-1).content[0].cache_control).toEqual({ type: 'ephemeral' });
  expect(raw.match(/cache_control/g)).toHaveLength(2);
  expect(json.usage.costUsd).toBeCloseTo((3 * (100 * 3 + 300 * 0.3 + 600 * 3.75 + 10 * 15)) / 1e6, 10);
});

test('a key goes only to its own provider, and a model with no price costs null', async () => {
  const keys = { ANTHROPIC_API_KEY: 'other-a', OPENAI_API_KEY: 'other-o', GOOGLE_GENERATIVE_AI_API_KEY: 'other-g' };
  const p = await apiProject(() => 'Done.', { env: keys });
  const protocols = Object.keys(KEY_HEADER);
  p.write({
    'team.yaml': {
      providers: Object.fromEntries(
        protocols.map((protocol) => [`my-${protocol}`, { protocol, baseUrl: p.server.url }]),
      ),
      agents: protocols.map((name) => ({ name, model: `my-${name}/m1`, tools: [] })),
      workflow: 'collaborate',
    },
  });
  const { code, json } = await p.run(['Say done.']);
  expect([code, json.usage.costUsd, p.server.requests.length]).toEqual([0, null, 4]);
  expect(p.server.requests.flatMap(toolNames)).toEqual([]);
  expect(JSON.stringify(p.server.requests.map(({ headers, path }) => [headers, path]))).not.toContain('other-');
});

test('a retry continues the conversation', async () => {
  const turns = [{ calls: [call('ls')] }, 'It is three.', '{"count": 3}'];
  const output = { type: 'object', required: ['count'] };
  const p = await apiProject(() => turns.shift(), { team: { steps: [{ agent: 'worker', task: 'Count.', output }] } });
  const { json } = await p.run();
  expect(json.steps[0].output).toEqual({ count: 3 });
  const { messages, results } = p.server.requests.at(-1);
  expect(results).toHaveLength(1);
  expect(messages.at(-2)).toMatchObject({ role: 'assistant', text: 'It is three.' });
  expect(messages.at(-1).text).not.toContain('Count.');
});

test('what is not a whole answer is a failure', async () => {
  const replies = {
    empty: () => ' \n',
    cut: () => ({ text: 'The answer is', finish: 'length' }),
    filtered: () => ({ text: 'No.', finish: 'filter' }),
    repeats: () => ({ calls: [call('ls')] }),
    wanders: ({ results }) => ({ calls: [call('find', { pattern: `${results.length}` })] }),
    refused: ({ results }) => (results.length ? 'Done.' : { calls: [call('write', { path: '.git/x', content: '' })] }),
  };
  const names = Object.keys(replies);
  const p = await apiProject((request) => replies[request.prompt](request), {
    team: {
      agents: Object.fromEntries(names.map((name) => [name, { instructions: 'Work.', maxTurns: 7 }])),
      steps: names.map((id) => ({ id, agent: id, task: id, needs: [], isolate: false })),
    },
  });
  const { code, json, stderr } = await p.run();
  expect(code).toBe(1);
  expect(json.steps.map(({ status }) => status)).toEqual(names.map(() => 'failed'));
  for (const reason of [/without an answer/, /cut off at 16384 tokens/, /content_filter/, /in a loop/, /`maxTurns`/]) {
    expect(stderr).toMatch(reason);
  }
  const sent = (name) => p.server.requests.filter(({ prompt }) => prompt === name).length;
  expect(names.map(sent)).toEqual([1, 1, 1, 5, 7, 2]);
});
