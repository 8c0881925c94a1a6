import { expect, test } from 'vitest';
import { byStep, call, PROTOCOLS, repliesProject } from '../../support/api.js';

const protocolOf = (name) => name.split('-')[0];
const HALF = 'Now I will edit the fi';

test('a reply with an unknown ending or a lost call is paid for and asked for again, and is never the answer', async () => {
  const ending = (type, response) => (events) => {
    const last = events.pop();
    return [...events, { ...last, type, response: { ...last.response, ...response } }];
  };
  const broken = {
    ...Object.fromEntries(PROTOCOLS.map((protocol) => [protocol, { text: HALF, finish: 'abort' }])),
    'openai-error': { text: HALF, finish: 'error' },
    'anthropic-paused': { text: HALF, finish: 'pause_turn' },
    'openai-dropped': { text: HALF, finish: 'tool_calls' },
    'anthropic-dropped': { text: HALF, finish: 'tool_use' },
    'responses-call': { calls: [call('ls')], finish: 'abort' },
    'responses-incomplete': { text: HALF, edit: ending('response.incomplete', { status: 'incomplete' }) },
    'responses-cancelled': { text: HALF, edit: ending('response.completed', { status: 'cancelled' }) },
  };
  const recovering = Object.entries(broken).map(([name, reply]) => [name, [reply, 'Whole.']]);
  const p = await repliesProject(
    { ...Object.fromEntries(recovering), 'openai-always': { text: HALF, finish: 'insufficient_system_resource' } },
    { protocolOf },
  );
  const { code, json } = await p.run();
  expect(code).toBe(1);
  for (const name of Object.keys(broken)) expect(byStep(json, 'output')[name], name).toBe('Whole.');
  expect(p.sent('responses-call')[1].results).toEqual([]);
  expect(byStep(json, 'reason')['openai-always']).toContain('(insufficient_system_resource); tried 3 times');
  expect(json.usage.outputTokens).toBe(p.server.tally.output);
});

test('a reply of more than 64 MB fails at once, on every protocol and as an error', async () => {
  const megabyte = 'x'.repeat(2 ** 20);
  // The second half of the text comes again and again.
  const edit = (events) => {
    const at = events.findIndex((event) => JSON.stringify(event).length > 2 ** 20);
    return events.toSpliced(at, 0, ...Array(64).fill(events[at]));
  };
  const replies = {
    ...Object.fromEntries(PROTOCOLS.map((protocol) => [protocol, { text: megabyte.repeat(2), edit }])),
    'openai-error': { status: 500, error: { message: megabyte.repeat(65) } },
  };
  const p = await repliesProject(replies, { protocolOf });
  const { json } = await p.run();
  for (const name of Object.keys(replies)) {
    expect(byStep(json, 'reason')[name]).toContain('more than the limit of 64 MB');
    expect(p.sent(name)).toHaveLength(1);
  }
});

test('commentary is sent back to the model, and is no part of the answer', async () => {
  const message = (id, phase, text) => [
    { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id, phase } },
    { type: 'response.output_text.delta', output_index: 0, item_id: id, delta: text },
    { type: 'response.output_item.done', output_index: 0, item: { type: 'message', id, phase } },
  ];
  const saying = (...messages) => ({ edit: ([first, ...rest]) => [first, ...messages.flat(), ...rest] });
  const comment = message('msg_a', 'commentary', 'Let me look.');
  const p = await repliesProject(
    {
      answers: [
        { ...saying(comment), calls: [call('ls')] },
        saying(comment, message('msg_b', 'final_answer', 'Done.')),
      ],
      trails: saying(comment),
    },
    { protocolOf: () => 'responses' },
  );
  const { json } = await p.run();
  expect(byStep(json, 'output').answers).toBe('Done.');
  expect(p.sent('answers')[1].body.input).toContainEqual(expect.objectContaining({ phase: 'commentary' }));
  expect(byStep(json, 'reason').trails).toContain('without an answer');
});

test('a model that refuses the output cap is answered with the setting that lowers it', async () => {
  const p = await repliesProject({ small: { status: 400, error: { message: 'max_tokens is too large: 16384.' } } });
  const { json } = await p.run();
  expect(json.reason).toContain('(max_tokens is too large: 16384.); set PANCODE_MAX_OUTPUT_TOKENS');
});
