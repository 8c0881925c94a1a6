import { suggest } from './suggest.ts';

/** What is known of a value before the run. With no `type`, anything may be read from it. */
export interface Shape {
  type?: 'string' | 'number' | 'boolean' | 'array' | 'object';
  /** Every value that it can have. */
  options?: unknown[];
  /** A field's shape; or why it cannot be read here; or undefined if there is none. */
  field?(name: string): Shape | string | undefined;
  fields?(): string[];
  element?(index?: number): Shape;
  /** It is a look-up, as `steps` is: only a field that is spelled out can be read. */
  lookup?: boolean;
  /** Is called when the value is used as it is, and not just for one of its fields. */
  onWhole?(): void;
}

/** Takes a mistake, the text to point at, and how many times that text comes before it. */
export type Report = (message: string, near?: string, skip?: number) => void;

export const ANY: Shape = {};
export const TEXT: Shape = { type: 'string' };
export const NUMBER: Shape = { type: 'number' };
export const BOOLEAN: Shape = { type: 'boolean' };
export const listOf = (element: Shape): Shape => ({ type: 'array', element: () => element });

export const NOUNS = { string: 'text', number: 'a number', boolean: 'true or false', array: 'a list', object: 'a map' };

export function recordOf(fields: Record<string, () => Shape | string>): Shape {
  return {
    type: 'object',
    field: (name) => (Object.hasOwn(fields, name) ? fields[name]?.() : undefined),
    fields: () => Object.keys(fields),
  };
}

/** The shape of `label.name`, or why there is none. */
export function fieldOf(shape: Shape, name: string, label: string): Shape | string {
  if (!shape.type) return ANY;
  if (shape.type === 'object') {
    const missing = () =>
      `${label ? `\`${label}\` has no` : 'unknown name'} \`${name}\`${suggest(name, shape.fields?.() ?? [])}`;
    return shape.field ? (shape.field(name) ?? missing()) : ANY;
  }
  const hint = shape.type === 'string' && label.endsWith('output') ? '; give the step an `output` schema' : '';
  return `\`${label}\` is ${NOUNS[shape.type]}, so it has no field \`${name}\`${hint}`;
}

export const wholeLookup = (label: string): string =>
  `name one step, as in \`${label}.ID.output\`; \`${label}\` cannot be used whole`;

/** Why two values can never be equal, if so. */
export function neverEqual(shape: Shape, label: string, value: unknown): string | undefined {
  const shown = JSON.stringify(value);
  if (value === null) return undefined;
  if (shape.options && !shape.options.includes(value)) {
    return `\`${label}\` is never ${shown}${suggest(String(value), shape.options.map(String))}`;
  }
  if (!shape.type || shape.type === typeof value || value === '') return undefined;
  return `\`${label}\` is ${NOUNS[shape.type]}, so it is never ${shown}`;
}

interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  items?: unknown;
  properties?: Record<string, unknown>;
  required?: string[];
  additionalProperties?: unknown;
  [keyword: string]: unknown;
}

export const resolveRef = (root: unknown, ref: string): unknown =>
  ref
    .split('/')
    .slice(1)
    .reduce((part, key) => Object(part)[key.replaceAll('~1', '/').replaceAll('~0', '~')], root);

/** A schema, with every schema that it refers to or is combined with. */
function partsOf(schema: unknown, root: unknown, seen = new Set<Schema>()): Set<Schema> {
  if (typeof schema !== 'object' || !schema || seen.has(schema as Schema)) return seen;
  const { $ref, allOf, anyOf, oneOf, then, else: otherwise } = schema as Schema;
  seen.add(schema as Schema);
  for (const part of [$ref && resolveRef(root, $ref), allOf, anyOf, oneOf, then, otherwise].flat())
    partsOf(part, root, seen);
  return seen;
}

const scalarTypes = (values: unknown[]): string[] =>
  values.map((value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value));

/** The shape of values that fit a JSON Schema. Where it lists properties, they are all that may be read. */
export function shapeOf(schema: unknown, root: unknown = schema): Shape {
  const parts = [...partsOf(schema, root)];
  const typed = parts.filter(
    (part) => part.type !== 'null' && (part.type || part.properties || part.enum || 'const' in part),
  );
  const listed = typed.map((part) => part.enum ?? ('const' in part ? [part.const] : undefined));
  const options = listed.length && listed.every(Boolean) ? listed.flat() : undefined;
  const types = new Set(
    typed
      .flatMap((part) => part.type ?? (part.properties ? 'object' : scalarTypes(part.enum ?? [part.const])))
      .map((type) => type.replace('integer', 'number')),
  );
  types.delete('null');
  const type = types.size === 1 ? ([...types][0] as Shape['type']) : undefined;
  if (type === 'array') return { type, element: () => shapeOf({ anyOf: parts.map((part) => part.items) }, root) };
  if (type !== 'object') return { type, options };

  const fields = () => [
    ...new Set(parts.flatMap((part) => [...Object.keys(part.properties ?? {}), ...(part.required ?? [])])),
  ];
  const open =
    parts.some((part) => part.additionalProperties || part.patternProperties) || !parts.some((part) => part.properties);
  const field = (name: string) =>
    fields().includes(name)
      ? shapeOf({ anyOf: parts.map((part) => part.properties?.[name]) }, root)
      : open
        ? ANY
        : undefined;
  return { type, fields, field };
}
