import type { ErrorObject, ValidateFunction } from 'ajv';
import * as validators from '../generated/validators.ts';
import { nearest, suggest } from '../language/suggest.ts';
import type { Key, Place } from './place.ts';
import { isObject, type Kind, type Schema, schemaOf, within } from './schemas.ts';
import { tolerate } from './tolerate.ts';

/** Other tools have these names for our keys. */
const SYNONYMS: Record<string, string> = {
  prompt: 'task instructions',
  system: 'instructions',
  systemprompt: 'instructions',
  name: 'id',
  id: 'name',
  dependson: 'needs',
  after: 'needs',
  when: 'if',
  foreach: 'each',
  command: 'run',
  script: 'run',
  shell: 'run',
  parallel: 'batch',
  steps: 'chain',
  schema: 'output',
  pattern: 'workflow',
  members: 'agents',
  with: 'inputs',
  continueonerror: 'allowFailure',
  retry: 'retries',
};

export const TYPES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  integer: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of keys',
};

export function describe(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (isObject(value)) return 'a map';
  return value === null ? 'empty' : `\`${String(value).slice(0, 60)}\``;
}

export const listHint = (text: string): string =>
  text.includes(',') ? `; write a list as [${text.split(/\s*,\s*/).join(', ')}]` : '';

function unknownKey(key: string, schema: Schema | undefined, kind: Kind): string {
  const keys = Object.keys(schema?.properties ?? {});
  const synonym = keys.find((one) => String(SYNONYMS[key.toLowerCase().replace(/[_-]/g, '')]).split(' ').includes(one));
  if (synonym || nearest(key, keys)) return suggest(synonym ?? key, keys);
  if (kind === 'output') return '; in a JSON Schema, fields go under `properties`';
  if (
    (kind !== 'team' && kind !== 'config') ||
    !Object.hasOwn(schemaOf('team').definitions?.defaults?.properties ?? {}, key)
  ) {
    return suggest(
      key,
      keys.filter((one) => one !== '$schema'),
    );
  }
  return '; it belongs in the definition of an agent, or under `defaults`';
}

function wrongOption(value: unknown, name: Key | undefined, options: string[]): string {
  const other = name === 'mode' ? 'workflow' : name === 'workflow' && 'mode';
  const text = String(value).toLowerCase();
  if (other && schemaOf('team').properties?.[other]?.enum?.includes(text)) return `; that is a \`${other}\``;
  return (typeof name === 'number' && listHint(text)) || suggest(text, options);
}

function explain({ keyword, params, message }: ErrorObject, value: unknown, { path }: Place): string {
  const name = path.findLast((key) => typeof key === 'string');
  const subject =
    name === undefined ? 'the file' : `${typeof path.at(-1) === 'number' ? 'an item of ' : ''}\`${name}\``;
  switch (keyword) {
    case 'type': {
      const wanted = [params.type].flat().map((type) => TYPES[type] ?? type);
      const hint =
        wanted[0] === 'text' && typeof value === 'object' && value ? '; if it is text, put it in quotes' : '';
      return `${subject} must be ${wanted.join(', or ')}, but is ${describe(value)}${hint}`;
    }
    case 'enum':
      return `${subject} cannot be ${describe(value)}${wrongOption(value, path.at(-1), params.allowedValues)}`;
    case 'required':
      return `${subject} needs \`${params.missingProperty}\``;
    case 'minItems':
      return `${subject} must not be an empty list`;
    case 'pattern':
      if (params.pattern === '\\S') return `${subject} must not be blank`;
      // The value stays out of the message: `apiKeyEnv` may have been given the key itself.
      if (!params.pattern.includes('A-Z')) return `${subject} ${message}`;
      return `${subject} must be a name of letters, digits${params.pattern.includes('_-') ? ', -' : ''} and _`;
    default:
      return `${subject} ${message}`;
  }
}

/**
 * Reads `raw` tolerantly and reports all that does not fit the schema of `kind`. What is wrong is taken out of the
 * result, so that later checks can go on, and find the rest of the mistakes in the same pass.
 */
export function check<T>(raw: unknown, kind: Kind, top: Place): T {
  const holder: Record<Key, unknown> = { data: tolerate(raw, schemaOf(kind), top.span) };
  const validate = new Map(Object.entries(validators)).get(kind) as unknown as ValidateFunction;
  if (validate(holder.data)) return holder.data as T;

  const removals: [Record<Key, unknown>, Key][] = [];
  const reported = new Set<string>();
  for (const error of validate.errors ?? []) {
    const { keyword, params, instancePath } = error;
    if (keyword === 'if' || error.propertyName !== undefined || reported.has(instancePath)) continue;
    const named = params.additionalProperty ?? params.propertyName ?? params.property;
    const parts = instancePath
      .split('/')
      .slice(1)
      .map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~'));
    let parent = holder;
    let key: Key = 'data';
    let place = top;
    let outer = top;
    let schema: Schema | undefined = schemaOf(kind);
    let outerSchema = schema as Schema | undefined;
    for (const part of named === undefined ? parts : [...parts, named]) {
      parent = parent[key] as Record<Key, unknown>;
      key = Array.isArray(parent) ? Number(part) : part;
      outer = place;
      place = place.at(key);
      outerSchema = schema;
      schema = schema && within(schema, key);
    }
    // A missing key is often one that was mistyped, and that is reported.
    const mistyped =
      params.missingProperty && nearest(params.missingProperty, Object.keys(named ? parent : Object(parent[key])));
    if (keyword === 'additionalProperties')
      place.keyError(`unknown key \`${key}\`${unknownKey(named, outerSchema, kind)}`);
    else if (keyword === 'propertyNames') place.keyError(`\`${key}\` cannot be a name here; use letters, digits and _`);
    else if (keyword === 'dependencies') {
      if (!mistyped) place.keyError(`\`${key}\` has no effect without \`${params.missingProperty}\``);
    } else if (!mistyped) place.error(explain(error, parent[key], place));
    if (keyword === 'type' || keyword === 'enum') reported.add(instancePath);
    outer.damage();
    place.damage();
    removals.push([parent, key]);
  }
  // A list keeps a hole, so that the items after it keep their places.
  for (const [parent, key] of removals) delete parent[key];
  return (holder.data ?? {}) as T;
}
