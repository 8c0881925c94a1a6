import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readAnswer, readChoice } from '../../src/language/answers.ts';

const DONE = { type: 'object', required: ['done'], properties: { done: { type: 'boolean' } } };

test.each([
  ['{"done": true}', { done: true }],
  [
    'See [1] and {this}.\n```json\n{"done": true, "code": "```js\\n}\\n```"}\n```\nThanks!',
    { done: true, code: '```js\n}\n```' },
  ],
  ['A draft:\n{"done": true}\nOn reflection:\n{"done": false}', { done: false }],
  ['{"done": false}\nI would say {"done": true} only if the tests passed.', { done: false }],
  ['It is {"done": true}, I think.', { done: true }],
])('finds the answer in %j', async (text, value) => {
  expect(await readAnswer(text, DONE)).toEqual({ value });
});

test.each([
  ['I am not DONE', 'no valid JSON'],
  ['{"done": "yes"}', 'done must be boolean'],
  ['{"parts": [{"done": true}]}', "required property 'done'"],
  ['{"parts": [{"done": true}, {"done"', 'no valid JSON'],
  ['{done: false, "part": {"done": true}}', 'no valid JSON'],
  ['For example {"done": true} would do. Mine:\n{"done": "no"}', 'done must be boolean'],
])('refuses %j', async (text, error) => {
  expect(await readAnswer(text, DONE)).toEqual({ errors: [expect.stringContaining(error)] });
});

test('a schema may ask for a bare value, in any draft', async () => {
  expect(await readAnswer('bug\n', { enum: ['bug', 'feature'] })).toEqual({ value: 'bug' });
  expect(await readAnswer('42', { type: 'string' })).toEqual({ value: '42' });
  expect(await readAnswer('The count is:\n```\n3\n```', { type: 'integer' })).toEqual({ value: 3 });
  const tuple = {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    prefixItems: [{ type: 'string', format: 'date' }],
  };
  expect(await readAnswer('["soon"]', tuple)).toEqual({ errors: ['0 must match format "date"'] });
});

test('any object comes back whole from any prose and fence', async () => {
  const prose = fc
    .array(fc.constantFrom('word', ' ', '\n', '{', '}', '[', ']', '"', '`', '```', ':', ',', '1', '\\', '{x}', '[1]'), {
      maxLength: 12,
    })
    .map((parts) => parts.join(''));
  const fence = fc.constantFrom(['```json\n', '\n```'], ['```\n', '\n```'], ['', '']);
  await fc.assert(
    fc.asyncProperty(
      prose,
      fence,
      fc.jsonValue(),
      prose,
      fc.nat(2),
      prose,
      async (before, [open, close], any, text, indent, after) => {
        const json = JSON.stringify({ any, text, done: true }, null, indent);
        const answer = `${before} Here it is.\n${open}${json}${close}\nThat is all. ${after}`;
        expect(await readAnswer(answer, DONE)).toEqual({ value: JSON.parse(json) });
      },
    ),
    { seed: 3, numRuns: 500 },
  );
});

test('a huge answer, or a million open brackets, is read in one pass', async () => {
  const value = { done: true, text: 'a\n"'.repeat(2_000_000) };
  expect((await readAnswer(`Here:\n${JSON.stringify(value)}`, DONE)).value.text.length).toBe(value.text.length);
  expect(await readAnswer(`${'['.repeat(1_000_000)} oops\n{"done": true}`, DONE)).toEqual({ value: { done: true } });
});

test.each([
  ['Surely:\n```json\n{"Agent": " DEV "}\n```', 'dev'],
  ['{"agent": "dev"} Again: {"agent": "Dev"}', 'dev'],
  ['{"agent": "dev"} or {"agent": "scout"}', undefined],
  ['{"agent": "nobody"}', undefined],
  ['{"agent": ["dev", "scout"]}', undefined],
  ['dev', undefined],
  ['Not dev, but scout.', undefined],
])('the choice in %j is %s', (text, choice) => {
  expect(readChoice(text, ['dev', 'scout'])).toBe(choice);
});
