import type { ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { toRegExp } from './pattern.ts';
import { elementsOf, isObject, mapInner, ownField, resolveRef, type Schema } from './schema.ts';

/** Ajv would act on these, or refuse them. References are resolved here, and so need no address. */
const DROPPED = new Set(['$schema', '$id', 'id', '$async', '$defs', 'definitions', 'nullable', 'additionalItems']);

/** pydantic leaves a constraint under its own name where the type is a union or has a validator. */
const PYDANTIC_NAMES = {
  gt: 'exclusiveMinimum',
  ge: 'minimum',
  lt: 'exclusiveMaximum',
  le: 'maximum',
  multiple_of: 'multipleOf',
};

const lettersOf = (name: unknown): string => String(name).toLowerCase().replace(/[_ ]/g, '');

function holdsFieldTitledByName(schema: unknown): boolean {
  if (!isObject(schema)) return false;
  let found = false;
  mapInner(schema, (inner, [keyword, name]) => {
    const isTitled = keyword === 'properties' && lettersOf(ownField(inner, 'title')) === lettersOf(name);
    found ||= isTitled || holdsFieldTitledByName(inner);
  });
  return found;
}

/** pydantic names no draft, and gives each field its own name as a title. */
const isFromPydantic = (schema: Schema): boolean => schema.$schema === undefined && holdsFieldTitledByName(schema);

/** Rewrites one schema, whose inner ones are done, as draft 2020-12. */
function respell(schema: Schema): Schema {
  const { first, rest } = elementsOf(schema);
  const result: Schema = Object.fromEntries(Object.entries(schema).filter(([keyword]) => !DROPPED.has(keyword)));
  result.prefixItems = first?.length ? first : undefined;
  result.items = rest;
  // In draft 4 and OpenAPI 3.0 these are flags on the bound.
  if (typeof schema.exclusiveMinimum === 'boolean')
    result.exclusiveMinimum = schema.exclusiveMinimum ? schema.minimum : undefined;
  if (typeof schema.exclusiveMaximum === 'boolean')
    result.exclusiveMaximum = schema.exclusiveMaximum ? schema.maximum : undefined;
  for (const [name, keyword] of Object.entries(PYDANTIC_NAMES)) {
    if (typeof schema[name] === 'number') result[keyword] = schema[name];
  }
  // Ajv passes over a property of this name.
  const proto = ownField(schema.properties, '__proto__');
  if (proto !== undefined) result.patternProperties = { ...Object(schema.patternProperties), '^__proto__$': proto };
  return schema.nullable === true ? { if: { type: 'null' }, else: result } : result;
}

/** Rewriting moves parts of a schema, so each one that is referred to gets a place of its own under `$defs`. */
function asLatestDraft(root: Schema): Schema {
  const $defs: Record<string, unknown> = {};
  const names = new Map<unknown, string>();

  function refer(ref: string): string {
    const target = resolveRef(root, ref);
    if (target === undefined) throw new Error(`\`${ref}\` is not in this schema`);
    if (!names.has(target)) {
      const name = `part${names.size}`;
      names.set(target, name);
      $defs[name] = rewrite(target);
    }
    return `#/$defs/${names.get(target)}`;
  }

  function rewrite(part: unknown): unknown {
    if (!isObject(part)) return part;
    const schema = mapInner(part, rewrite);
    return respell({ ...schema, $ref: schema.$ref && refer(schema.$ref) });
  }

  return { ...(rewrite(root) as Schema), $defs };
}

/** 19.99 / 0.01 is not quite whole in binary, so the quotient may be off by its rounding error. */
function isMultiple(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  const quotient = value / step;
  return Math.abs(quotient - Math.round(quotient)) <= 4 * Number.EPSILON * Math.abs(quotient);
}

const TIME = /^([01]\d|2[0-3]):[0-5]\d(:([0-5]\d|60)([.,]\d+)?)?(z|[+-]\d\d(:?\d\d)?)?$/i;
const amounts = (units: string): string => units.replace(/./g, '(\\d+([.,]\\d+)?$&)?');
const DATE = formats.default.get('date') as { validate(text: string): boolean };

/** zod and pydantic give these names to more than the RFCs allow, such as a time with no zone. */
const WIDER_FORMATS = {
  time: TIME,
  'date-time': (text: string) =>
    DATE.validate(text.slice(0, 10)) && /^[t ]/i.test(text.slice(10)) && TIME.test(text.slice(11)),
  duration: new RegExp(`^[+-]?P(?!$)${amounts('YMWD')}(T(?!$)${amounts('HMS')})?$`),
  uri: (text: string) => URL.canParse(text) && !/\s/.test(text),
  email: /^[^\s@]+@[^\s@.]+(\.[^\s@.]+)+$/,
  regex: true as const,
};

/** Compiles a user's schema, of any draft since 4 or of OpenAPI 3. */
export function compile(schema: Schema): ValidateFunction {
  const fromPython = isFromPydantic(schema);
  const ajv = new Ajv2020({
    allErrors: true,
    strict: false,
    meta: false,
    validateSchema: false,
    logger: false,
    ownProperties: true,
    code: { regExp: Object.assign((pattern: string) => toRegExp(pattern, { fromPython }), { code: 'toRegExp' }) },
  });
  formats.default(ajv);
  for (const [name, format] of Object.entries(WIDER_FORMATS)) ajv.addFormat(name, format);
  ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    validate: isMultiple,
    errors: false,
    error: { message: ({ schema: step }) => `must be multiple of ${step}` },
  });
  return ajv.compile(asLatestDraft(schema));
}
