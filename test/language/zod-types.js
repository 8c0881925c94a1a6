/** Types as zod 4 and zod 3 spell them, each with answers to try. The library itself says which of those are right. */
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

const ID = '0b9c4f5e-8a3d-4c1b-9e2f-7a6d5c4b3a21';
const PETS = [{ kind: 'cat', lives: 9 }, { kind: 'dog', bark: 'woof' }, { kind: 'cow' }];
const MOMENTS = ['2026-01-02T03:04:05Z', '2026-01-02T03:04:05.123+02:00', '2026-01-02T03:04:05', 'soon'];
const URLS = ['https://example.com/a?b[]=1', 'https://example.com/größe', 'mailto:a@example.com', 'nowhere'];

function inBoth(z) {
  const cat = z.object({ kind: z.literal('cat'), lives: z.number().int() });
  const dog = z.object({ kind: z.literal('dog'), bark: z.string() });
  const tree = z.object({ name: z.string(), children: z.array(z.lazy(() => tree)) });
  const leaf = { name: 'b', children: [] };
  return {
    'tagged union': [z.discriminatedUnion('kind', [cat, dog]), ...PETS],
    union: [z.union([z.string(), z.number(), z.null(), cat]), 'a', 1, null, true, ...PETS],
    intersection: [z.object({ a: z.string() }).and(z.object({ b: z.number() })), { a: '', b: 1 }, { a: '' }],
    recursion: [tree, { name: 'a', children: [leaf] }, { name: 'a', children: [{}] }],
    'a part used twice': [z.object({ 'a/b c%': cat, b: cat }), { 'a/b c%': PETS[0], b: PETS[0] }, { b: PETS[1] }],
    tuple: [z.tuple([z.number(), z.string()]), [1, 'a'], ['a', 1]],
    'tuple with a rest': [z.tuple([z.string()]).rest(z.number()), ['a'], ['a', 1, 2], ['a', 1, 'b']],
    'empty tuple': [z.tuple([]), [], 1],
    'nullable values': [z.tuple([cat.nullable(), z.enum(['a']).nullable()]), [null, null], [PETS[0], 'a'], [1, 'b']],
    'nullable union': [z.union([cat, dog]).nullable(), null, ...PETS],
    null: [z.null(), null, 1],
    record: [z.record(z.string(), z.number()), { constructor: 1, toString: 2 }, { valueOf: 'a' }],
    'record by enum': [z.record(z.enum(['a', 'b']), z.number()), { a: 1, b: 2 }, { a: 1, b: 'x' }],
    catchall: [z.object({ a: z.string() }).catchall(z.number()), { a: '', b: 1 }, { a: '', b: '' }],
    defaults: [z.object({ a: z.string().default(''), b: z.null().default(null) }), { a: 'x', b: null }, { a: 1 }],
    never: [z.object({ a: z.never().optional() }), {}, { a: 1 }],
    any: [z.array(z.any()), [1, null], 1],
    literals: [z.tuple([z.literal(''), z.literal(0), z.literal(false)]), ['', 0, false], ['a', 0, false]],
    bounds: [z.number().gt(0).lt(10), 0, 0.1, 10],
    'inclusive bounds': [z.number().gte(0).lte(10), 0, 10, 11],
    cents: [z.number().multipleOf(0.01), 0.07, 19.99, 4.35, 1234567.89, 0.005],
    datetime: [z.string().datetime({ offset: true, local: true }), ...MOMENTS],
    time: [z.string().time(), '03:04:05', '03:04', '25:00:00'],
    date: [z.string().date(), '2024-02-29', '2026-02-29'],
    duration: [z.string().duration(), 'PT1.5S', 'P1Y2D', 'P2W', 'soon'],
    email: [z.string().email(), "o'neil+x@example.com", 'nobody'],
    url: [z.string().url(), ...URLS],
    uuid: [z.string().uuid(), ID, 'x'],
    base64: [z.string().base64(), 'aGk=', 1],
    emoji: [z.string().emoji(), '🎉', 'a'],
    affixes: [z.string().startsWith('a-b ').endsWith('.js').includes('/_'), 'a-b /_.js', 'a.js'],
    'escaped marks': [z.string().regex(/^[\w-.]+-\d{1,2}\/}$/), 'a.b-1/}', 'a'],
    'letters of any script': [z.string().regex(/^\p{L}+$/u), 'größe', '1'],
    notes: [z.string().describe('').readonly().brand('Name'), 'a', 1],
  };
}

export const ZOD_3 = {
  ...inBoth(z3),
  ip: [z3.string().ip(), '127.0.0.1', '::1', 'x'],
  cuid: [z3.string().cuid2(), 'abc123', '!'],
};

const named = z.object({ n: z.int() }).meta({ id: 'Named', title: 'N', examples: [{ n: 1 }], unit: 'ms' });

export const ZOD_4 = {
  ...inBoth(z),
  'named part': [z.array(named), [{ n: 1 }], [{ n: 1.5 }]],
  'named part used twice': [z.tuple([named, named.describe('Again').nullable()]), [{ n: 1 }, null], [null, null]],
  json: [z.json(), { a: [1, null] }, 'a'],
  'template literal': [z.templateLiteral([z.number(), z.enum(['px', 'em'])]), '1.5px', '1pt'],
  'loose object': [z.looseObject({ a: z.string() }), { a: '', b: 1 }, {}],
  'partial record': [z.partialRecord(z.enum(['a', 'b']), z.int()), { a: 1 }, { a: 1.5 }],
  'several literals': [z.literal(['a', 1, null]), 'a', null, 2],
  'empty enum': [z.array(z.enum([])), [], ['a']],
  'either but not both': [z.xor([z.string(), z.number()]), 'a', true],
  formats: [
    z.tuple([z.ipv6(), z.cidrv4(), z.hostname(), z.e164()]),
    ['::1', '127.0.0.0/8', 'a.example', '+4912345678'],
    [],
  ],
  'sized numbers': [z.tuple([z.int32(), z.float32(), z.uint32()]), [1, 1.5, 2], [1, 1.5, -2]],
  'minutes only': [z.iso.datetime({ precision: -1 }), '2026-01-02T03:04Z', 'soon'],
};
