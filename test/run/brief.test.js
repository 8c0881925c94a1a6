import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { apiProject, KEY } from '../support/api.js';
import { CLI, project, until } from '../support/project.js';
import { promptCache, sonnetBill } from '../support/protocols/anthropic-cache.js';

const GUIDE = 'Give each export a type. '.repeat(400).trim();
const BRIEF = { brief: '{{steps.guide.output}}', task: 'Port {{item}}.' };
const guide = { id: 'guide', run: 'cat guide.txt' };
const port = (more) => ({ id: 'port', each: ['a', 'b', 'c'], agent: 'worker', ...more });
const env = (url) =>
  Object.fromEntries(
    ['ANTHROPIC', 'OPENAI', 'OPENROUTER'].flatMap((name) => [
      [`${name}_BASE_URL`, url],
      [`${name}_API_KEY`, KEY],
    ]),
  );

const fanOut = (handler, steps, { model = 'anthropic/claude-sonnet-4-5', text = GUIDE, providers } = {}) =>
  apiProject(handler, {
    team: { steps: [guide, ...steps], ...(providers && { providers, defaults: {} }) },
    agent: { model, readonly: true },
    files: { 'guide.txt': text },
    env,
    git: false,
  });

/** A model that is billed by Anthropic's rules, and is slow enough to begin that requests sent together overlap. */
function cachingModel() {
  const cache = promptCache();
  return async ({ body }) => {
    const { usage, begin } = cache(body);
    await sleep(50);
    begin();
    return { text: 'Done.', usage };
  };
}

describe("Anthropic's cache", () => {
  test.each([
    ['a brief', port(BRIEF)],
    ['plain context', port({ task: 'Port {{item}}.' })],
    ['the context of a chain', port({ agent: undefined, chain: [{ agent: 'worker', task: 'Port {{item}}.' }] })],
  ])('is written once and then read, for %s', async (_, step) => {
    const p = await fanOut(cachingModel(), [step]);
    const { json } = await p.run();
    const { requests, tally } = p.server;
    const readGuide = requests.map(({ reply }) => reply.usage.cached > GUIDE.length / 4);
    expect(readGuide).toEqual([false, true, true]);
    expect(requests[0].prompt.split(GUIDE)).toHaveLength(2);
    expect(json.usage.costUsd).toBeCloseTo(sonnetBill(tally), 9);
    expect(json.usage.savedUsd).toBeCloseTo(sonnetBill({ ...tally, cached: 0, cacheWrite: 0 }) - sonnetBill(tally), 9);
  });

  test('has its saving in the summary, less what was paid to write it, also from a nested run', async () => {
    const usage = { input: 200_000, cached: 100_000, cacheWrite: 40_000 };
    const p = await fanOut(() => ({ text: 'Done.', usage }), [port(BRIEF)]);
    p.write({ 'outer.yaml': { steps: [{ run: `node '${CLI}' run team.yaml --quiet` }] } });
    const { stderr } = await p.pancode(['run', 'outer.yaml']);
    expect(stderr).toMatch(/Cost .* caching saved \$0\.72\n/);
  });

  test('is sent no secret, and a retry keeps the brief where it was', async () => {
    const output = { type: 'object' };
    const model = ({ messages }) => (messages.length > 1 ? '{}' : 'No JSON.');
    const p = await fanOut(model, [port({ ...BRIEF, each: ['a'], output })], { text: `Use ${KEY}.` });
    expect((await p.run()).code).toBe(0);
    const [first, second] = p.server.requests;
    expect(first.body.messages[0].content[0]).toMatchObject({
      text: expect.stringMatching(/^Use \[secret:\w+\]\.$/),
      cache_control: { type: 'ephemeral' },
    });
    expect(second.body.messages[0].content[0]).toEqual(first.body.messages[0].content[0]);
    expect(second.raw).not.toContain(KEY);
  });
});

describe('the other items do not wait', () => {
  /** The first request is answered only once all three items have asked. The wait for it would outlast that. */
  async function codeWhen(model, options) {
    const p = await fanOut(
      async () => {
        const number = p.server.requests.length;
        const reply = model(number);
        if (reply) return reply;
        const asked = () => new Set(p.server.requests.map(({ prompt }) => prompt)).size === 3;
        await until(asked, 8000);
        return 'Done.';
      },
      [port({ ...BRIEF, minSuccess: 2 })],
      options,
    );
    return (await p.run()).code;
  }

  test('for a brief that is too short to be cached', async () => {
    expect(await codeWhen(() => undefined, { text: 'Add types.' })).toBe(0);
  });

  test('for more than the start of the first reply', async () => {
    const started = { calls: [{ name: 'ls' }], usage: null };
    expect(await codeWhen((number) => number === 1 && started)).toBe(0);
  });

  test('for a first item that has failed', async () => {
    const p = await fanOut(
      () => (p.server.requests.length === 1 ? { status: 400 } : 'Done.'),
      [port({ ...BRIEF, minSuccess: 2, budget: { time: '9s' } })],
    );
    expect((await p.run()).code).toBe(0);
  });
});

describe('the requests of all items begin alike', () => {
  async function bodiesOn(model, providers) {
    const p = await fanOut(() => 'Done.', [port(BRIEF)], { model, providers });
    expect((await p.run()).code).toBe(0);
    const bodies = p.server.requests.map(({ raw }) => raw.replace(/Port \w\./, 'Port it.'));
    expect(new Set(bodies).size).toBe(1);
    return JSON.parse(bodies[0]);
  }

  test('on OpenAI, with one cache key, and a breakpoint for the models that take one', async () => {
    const on = (id, protocol) => bodiesOn(`openai/${id}`, { openai: { protocol } });
    const [older, newer, chat] = await Promise.all([
      on('gpt-5.5', 'responses'),
      on('gpt-5.6', 'responses'),
      on('gpt-5.6', 'openai'),
    ]);
    expect(chat.messages[1].content[0].prompt_cache_breakpoint).toEqual({ mode: 'explicit' });
    expect(older.prompt_cache_key).toBeTypeOf('string');
    expect(older.input[1].content).toEqual([{ type: 'input_text', text: GUIDE }]);
    expect(newer.input[1].content).toEqual([
      { type: 'input_text', text: GUIDE, prompt_cache_breakpoint: { mode: 'explicit' } },
    ]);
  });

  test('on OpenRouter, with the brief as the whole first message', async () => {
    const { messages } = await bodiesOn('openrouter/anthropic/claude-sonnet-4.5');
    expect(messages[1].content).toEqual([{ type: 'text', text: GUIDE, cache_control: { type: 'ephemeral' } }]);
  });

  test('on any other server, in one plain message', async () => {
    const { messages } = await bodiesOn('mock/m1');
    expect(messages.slice(1)).toEqual([{ role: 'user', content: `${GUIDE}\n\nPort it.` }]);
  });
});

describe('a prompt', () => {
  const agents = { worker: { command: 'cat', readonly: true } };
  const teamOf = (...steps) => ({ 'team.yaml': { agents, steps: [guide, ...steps] }, 'guide.txt': 'Add types.' });
  const shown = (id, output) => `<step id="${id}">\n<output>\n${output}\n</output>\n</step>`;

  test("has the brief, shared context, the task and the item's own context, in that order", async () => {
    const chain = [
      { id: 'own', agent: 'worker', task: 'Mine.', context: false },
      { agent: 'worker', brief: 'Be brief.', task: 'Port {{item}}.' },
    ];
    const p = project(
      teamOf(
        port({ each: ['a'], brief: 'Be brief.', task: 'Port {{item}}.' }),
        { id: 'chained', each: ['a'], chain },
        { id: 'alone', agent: 'worker', task: 'Look.', needs: ['guide'] },
      ),
      { git: false },
    );
    const { steps } = (await p.run()).json;
    const outputOf = (path) => steps.find((step) => step.path === path).output;
    expect(outputOf('port')).toEqual([`Be brief.\n\n${shown('guide', 'Add types.')}\n\nPort a.`]);
    expect(outputOf('chained')).toEqual([`Be brief.\n\nPort a.\n\n${shown('own', 'Mine.')}`]);
    expect(outputOf('alone')).toBe(`Look.\n\n${shown('guide', 'Add types.')}`);
  });

  test('is refused if its brief names a file outside the workspace, as a task would be', async () => {
    const p = project(teamOf(port({ brief: 'Follow ../outside.md.', task: 'Port {{item}}.' })), { git: false });
    p.write({ '../outside.md': 'Add types.' });
    expect((await p.run()).json.status).toBe('refused');
  });

  test('of a judge has the brief too', async () => {
    const model = ({ prompt }) => (prompt.includes('attempt') ? '{"attempt":1}' : 'Done.');
    const steps = [{ agent: 'worker', brief: 'Add types.', task: 'Port it.', bestOf: 2, judge: 'worker' }];
    const p = await apiProject(model, { team: { steps }, agent: { readonly: true } });
    expect((await p.run()).code).toBe(0);
    expect(p.server.requests[2].prompt).toContain('Add types.\n\nPort it.');
  });
});

describe('validate', () => {
  const validate = async (steps, ...flags) =>
    project({ 'team.yaml': { steps: [guide, ...steps] } }, { git: false }).pancode(['validate', 'team.yaml', ...flags]);
  const each = (id, more) => ({ id, each: ['a'], agent: 'builder', ...more });
  const chain = (id, last) => ({ id, each: ['a'], chain: [{ id: `${id}-own`, run: 'true' }, last] });

  test('points to `brief` only where shared output comes after the item', async () => {
    const { code, stderr } = await validate([
      each('hinted', { task: '{{item}} {{steps.guide.output}}' }),
      each('also', { task: '{{index}} {{previous.output}}' }),
      each('briefed', BRIEF),
      each('status', { task: '{{item}} {{steps.guide.ok}}' }),
      chain('inner', { agent: 'builder', task: '{{item}} {{previous.output}} {{steps.inner-own.output}}' }),
    ]);
    expect(code).toBe(0);
    expect(stderr.trim().split('\n')).toEqual([
      expect.stringMatching(/^team.yaml:8:5: hint: .* `steps.guide`; move it to `brief`/),
      expect.stringMatching(/^team.yaml:13:5: hint: .* `previous`; move it to `brief`/),
    ]);
  });

  test('refuses a brief that differs by item, or has no agent to go to', async () => {
    const steps = [
      each('one', { brief: '{{item}} {{index}} {{steps.giude.output}}' }),
      chain('two', { agent: 'builder', brief: '{{previous.output}} {{steps.two-own.output}}' }),
      { run: 'true', brief: 'Hello.' },
    ];
    const { code, json } = await validate(steps, '--json');
    const differs = (name) => `\`brief\` is the same for every item, and \`${name}\` is not; move it to \`task\``;
    expect(code).toBe(2);
    expect(json[0].diagnostics.map(({ message }) => message)).toEqual([
      differs('item'),
      differs('index'),
      expect.stringContaining('unknown step `giude`'),
      differs('previous'),
      differs('steps.two-own'),
      expect.stringMatching(/`brief`.*`agent`/),
    ]);
  });
});
