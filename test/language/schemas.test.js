import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { zodToJsonSchema } from 'zod-to-json-schema';
import { readAnswer } from '../../src/language/answers.ts';
import { planTeam } from '../../src/plan/index.ts';
import { mistakes } from '../support/plan.js';
import { project } from '../support/project.js';
import { ZOD_3, ZOD_4 } from './zod-types.js';

const PYDANTIC = JSON.parse(readFileSync(new URL('fixtures/pydantic-schemas.json', import.meta.url), 'utf8')).cases;
const { dir } = project({}, { git: false });

/** The schema as the runner gets it, once it has been through JSON and a team's checks. */
const planned = (schema) =>
  planTeam({ steps: [{ run: 'true', output: JSON.parse(JSON.stringify(schema)) }] }, { cwd: dir }).steps[0].output;

async function fitting(schema, answers) {
  const output = planned(schema);
  const read = await Promise.all(answers.map((answer) => readAnswer(JSON.stringify(answer), output)));
  return read.flatMap((one) => ('value' in one ? [one.value] : []));
}

/** For OpenAPI, zod 4 forgets the order of a tuple, and zod 3 writes null as the text "null". */
const LOST = {
  'openapi-3.0': ['tuple', 'tuple with a rest', 'named part used twice', 'sized numbers'],
  openApi3: ['null'],
};

async function agreesWithZod(type, schema, values) {
  const answers = values.map((value) => ({ value }));
  const right = answers.filter((answer) => type.safeParse(answer).success);
  expect(right).not.toEqual([]);
  expect(await fitting(schema, answers)).toEqual(right);
}

const casesOf = (types, target) => Object.entries(types).filter(([name]) => !LOST[target]?.includes(name));

describe.each([
  { target: 'draft-2020-12' },
  { target: 'draft-2020-12', io: 'input', reused: 'ref' },
  { target: 'draft-07', reused: 'ref' },
  { target: 'draft-04' },
  { target: 'openapi-3.0' },
])('zod 4 with %j', (options) => {
  test.each(casesOf(ZOD_4, options.target))('%s', (_, [value, ...values]) => {
    const type = z.object({ value });
    return agreesWithZod(type, z.toJSONSchema(type, options), values);
  });
});

describe.each([
  { target: 'jsonSchema7' },
  { target: 'jsonSchema7', name: 'Answer', errorMessages: true, markdownDescription: true },
  { target: 'jsonSchema2019-09' },
  { target: 'openApi3' },
  { target: 'openAi' },
])('zod 3 with %j', (options) => {
  test.each(casesOf(ZOD_3, options.target))('%s', (_, [value, ...values]) => {
    const type = z3.object({ value });
    // It warns of the types that OpenAI does not take.
    const warn = vi.spyOn(console, 'warn').mockReturnValue();
    const schema = zodToJsonSchema(type, options);
    warn.mockRestore();
    return agreesWithZod(type, schema, values);
  });
});

test.each(PYDANTIC)('pydantic: $name', async ({ schema, serialization, right, wrong }) => {
  expect(await fitting(schema, [...right, ...wrong])).toEqual(right);
  if (serialization) expect(planned(serialization).properties).toHaveProperty('value');
});

describe('a schema written by hand', () => {
  const inside = (field, top) => mistakes({ steps: [{ run: 'true', output: { ...top, properties: { field } } }] });

  test.each([
    [{ type: 'string', minLenght: 1 }, 'unknown key `minLenght`; did you mean `minLength`?'],
    [{ items: [{ typ: 'string' }] }, 'unknown key `typ`; did you mean `type`?'],
    [{ items: { type: 'strng' } }, '`type` cannot be `strng`; did you mean `string`?'],
    [{ items: 'string' }, expect.stringContaining('`items` must be a map of keys')],
    [{ oneOf: [{}], discrimnator: {} }, 'unknown key `discrimnator`; did you mean `discriminator`?'],
    [{ type: 'object', name: { type: 'string' } }, expect.stringContaining('fields go under `properties`')],
    [{ type: 'object', kind: 'string' }, expect.stringContaining('fields go under `properties`')],
    [{ type: 'string', choices: ['a'] }, expect.stringContaining('unknown key `choices`')],
    [{ pattern: '[[:alpha:]]' }, expect.stringContaining('Invalid regular expression')],
    [{ patternProperties: { '(': {} } }, expect.stringContaining('Invalid regular expression')],
    [{ $ref: '#name' }, '`#name` is not in this schema'],
    [{ $ref: '#/constructor/prototype' }, '`#/constructor/prototype` is not in this schema'],
    [{ $ref: '#/properties' }, '`#/properties` is not in this schema'],
    [{ anyOf: [{ $ref: '#/properties/field' }] }, expect.stringContaining('leads back here')],
  ])('is refused for %j, even with the marks of a generator', (field, message) => {
    expect(inside(field, { title: 'Answer' })).toEqual([message]);
  });

  test('keeps `\\w` to ASCII, as JSON Schema and zod do', async () => {
    const answers = [{ name: 'a' }, { name: 'é' }];
    const byHand = { title: 'Answer', properties: { name: { title: 'The branch', pattern: '^\\w$' } } };
    const byZod = z.toJSONSchema(z.object({ name: z.string().regex(/^\w$/).meta({ title: 'Name' }) }));
    expect(await fitting(byHand, answers)).toEqual([{ name: 'a' }]);
    expect(await fitting(byZod, answers)).toEqual([{ name: 'a' }]);
  });

  test('has no keys of its own, though a generated one keeps them for the agent', () => {
    expect(planned({ title: 'Time', type: 'number', unit: 'ms' })).toHaveProperty('unit', 'ms');
    expect(inside({ type: 'number', unit: 'ms' })).toEqual([expect.stringContaining('unknown key `unit`')]);
  });

  test('is read as tolerantly as a team, at every depth', () => {
    const tags = { type: 'Array', items: { required: 'name', properties: { name: null }, 'x-note': 1 }, maxItems: '2' };
    expect(planned({ properties: { tags } }).properties.tags).toEqual({
      type: 'array',
      items: { required: ['name'], properties: { name: {} } },
      maxItems: 2,
    });
  });
});

describe('a field of a generated schema', () => {
  const value = z.object({
    pet: ZOD_4['tagged union'][0].nullable(),
    tree: ZOD_4.recursion[0],
    span: z.tuple([z.number(), z.object({ unit: z.enum(['px', 'em']) })]).rest(z.string()),
    either: z.union([z.object({ data: z.any() }), z.object({ data: z.string() })]),
    constructor: z.object({ name: z.string() }),
  });
  const READS = [
    ['a.pet.kind == "dog" && a.pet.bark == "x" && a.pet.lives > 1'],
    ['a.pet.kind == "dgo"', '`steps.a.output.pet.kind` is never "dgo"; did you mean `dog`?'],
    ['a.pet.brak == "x"', '`steps.a.output.pet` has no `brak`; did you mean `bark`?'],
    ['a.tree.children[0].children.all(one, one.name != "")'],
    ['a.tree.children[0].nmae == ""', '`steps.a.output.tree.children[0]` has no `nmae`; did you mean `name`?'],
    ['a.span[0] > 1 && a.span[1].unit == "px" && a.span[2] == "x"'],
    ['a.span[0] == "1"', '`steps.a.output.span[0]` is a number, so it is never "1"'],
    ['a.span[1].unit == "pt"', '`steps.a.output.span[1].unit` is never "pt"; did you mean `px`?'],
    ['a.span[5] == 1', '`steps.a.output.span[5]` is text, so it is never 1'],
    ['a.either.data.anything == 1'],
    ['a.constructor.name == "x"'],
    ['a.tree.toString == "x"', '`steps.a.output.tree` has no `toString`; use one of: name, children'],
  ];

  describe.each(['draft-2020-12', 'draft-04'])('in %s', (target) => {
    test.each(READS)('is type-checked in %s', (expression, ...messages) => {
      const output = JSON.parse(JSON.stringify(z.toJSONSchema(value, { target, reused: 'ref' })));
      const reader = { run: 'true', if: expression.replace(/\ba\./g, 'steps.a.output.') };
      expect(mistakes({ steps: [{ id: 'a', run: 'true', output }, reader] })).toEqual(messages);
    });
  });
});

test.each([
  [0.1, [0.3, 0.1 + 0.2, -0.7, 1e21], [0.35, 0.30001]],
  [1e-8, [3e-8, 1.00000001], [1.5e-8]],
  [2, [0, 1e22], [Number.MAX_SAFE_INTEGER, 2.0000001]],
])('multiples of %d', async (multipleOf, right, wrong) => {
  expect(await fitting({ multipleOf }, [...right, ...wrong])).toEqual(right);
  expect(await readAnswer(String(wrong[0]), { multipleOf })).toEqual({
    errors: [`the answer must be multiple of ${multipleOf}`],
  });
});

const BUILT_INS = [...Object.getOwnPropertyNames(Object.prototype), 'prototype', 'length', 'size', 'then', 'toJSON'];
const each = (value) => Object.fromEntries(BUILT_INS.map((name) => [name, value(name)]));

test.each(BUILT_INS)('a field named %s is like any other', async (name) => {
  const properties = { [name]: { type: 'string' } };
  const [given, wrong] = [{ [name]: 'a' }, { [name]: 1 }];
  expect(await fitting({ properties, additionalProperties: false }, [{}, given, wrong])).toEqual([{}, given]);
  expect(await fitting({ properties, required: [name] }, [{}, given, wrong])).toEqual([given]);
  expect(await readAnswer(`${JSON.stringify(given)}\nSee\n[1]`, { type: 'object', properties })).toEqual({
    value: given,
  });
});

test('templates and expressions read such fields, after a resume and from the cache too', async () => {
  const answer = each((name) => `<${name}>`);
  const schema = { type: 'object', properties: each(() => ({ type: 'string' })), required: BUILT_INS };
  const tags = (prefix) => BUILT_INS.map((name) => `{{${prefix}${name}}}`).join('');
  const tests = BUILT_INS.map((name) => `steps.a.output.${name} == "<${name}>" && !has(steps.none.output.${name})`);
  const stdin = `${tags('steps.a.output.')} {{#with steps.a.output}}${tags('')}{{/with}} ${tags('steps.none.output.')}.`;
  const steps = [
    { id: 'a', agent: { command: 'cat answer.json' }, task: 'Answer.', output: 'schema.json', cache: true },
    { id: 'none', run: 'echo {}', output: { properties: schema.properties } },
    { approve: 'Go on?' },
    { if: tests.join(' && '), run: 'cat', stdin: `${stdin}{{steps.a.output}}` },
  ];
  const files = { 'answer.json': JSON.stringify(answer), 'schema.json': JSON.stringify(schema, null, '\t') };
  const p = project({ 'team.yaml': { steps }, ...files });
  const all = Object.values(answer).join('');
  for (const from of ['the agent', 'the cache']) {
    expect(await p.run(), from).toMatchObject({ code: 5 });
    const { json } = await p.pancode(['resume', 'last', '--approve', '--json']);
    expect(json.text, from).toBe(`${all} ${all} .${JSON.stringify(answer)}`);
  }
});

test('behind a reference, text is still taken bare, and a quoted sample does not pass for a wrong try', async () => {
  const behind = (part) => ({ $ref: '#/$defs/Answer', $defs: { Answer: part } });
  expect(await readAnswer('bug\n', behind({ anyOf: [{ const: 'bug' }, { const: 1 }] }))).toEqual({ value: 'bug' });
  const done = behind({ properties: { done: { type: 'boolean' } } });
  expect(await readAnswer('Such as {"done": true}. Mine:\n{"done": 1}', done)).toEqual({
    errors: ['done must be boolean'],
  });
});
