import type { ErrorObject, ValidateFunction } from 'ajv';
import { findJson } from './json.ts';
import { isObject } from './schema.ts';
import { shapeOf } from './shape.ts';

/** Every output prints in this way. */
export const asText = (value: unknown): string =>
  typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value);

const validators = new WeakMap<object, Promise<ValidateFunction>>();

function describe({ instancePath, message, params }: ErrorObject): string {
  const detail = params.allowedValues ?? params.allowedValue ?? params.additionalProperty ?? params.unevaluatedProperty;
  const where = instancePath.slice(1).replaceAll('/', '.') || 'the answer';
  return `${where} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`;
}

/** An `if` only repeats the errors of its branch, and the members of a union often have one in common. */
const describeAll = (errors: ErrorObject[]): string[] =>
  [...new Set(errors.filter(({ keyword }) => keyword !== 'if').map(describe))].slice(0, 20);

/** Gives the JSON in an answer that fits `schema`, or what is wrong with the likeliest candidate. */
export async function readAnswer(
  text: string,
  schema: Record<string, unknown>,
): Promise<{ value: unknown } | { errors: string[] }> {
  const loading = validators.get(schema) ?? import('./validator.ts').then(({ compile }) => compile(schema));
  validators.set(schema, loading);
  const validate = await loading;

  const shape = shapeOf(schema);
  const candidates = findJson(text);
  // A schema for text takes the answer as it is, with or without quotes.
  if (shape.type === 'string' || shape.options) candidates.push(text.trim());
  let likeliest: ErrorObject[] | undefined;
  const wrongType = (errors: ErrorObject[]) => errors.some((error) => error.keyword === 'type' && !error.instancePath);
  for (const value of candidates) {
    if (validate(value)) return { value };
    if (!likeliest || wrongType(likeliest)) likeliest = validate.errors ?? [];
    // A wrong try at the answer is sent back. A sample that was quoted before it must not pass in its place.
    const isTry = isObject(value) && shape.fields?.().some((key) => Object.hasOwn(value, key));
    if (isTry) return { errors: describeAll(validate.errors ?? []) };
  }
  return { errors: likeliest ? describeAll(likeliest) : ['the answer holds no valid JSON'] };
}

/** Gives the one option that an answer names as `{"agent": NAME}`. Prose is never read as a choice. */
export function readChoice(text: string, options: string[]): string | undefined {
  const chosen = new Set<string | undefined>();
  for (const value of findJson(text)) {
    for (const [key, name] of Object.entries(Object(value))) {
      if (key.toLowerCase() !== 'agent') continue;
      const wanted = asText(name).trim();
      const alike = options.filter((option) => option.toLowerCase() === wanted.toLowerCase());
      chosen.add(alike.length > 1 ? alike.find((option) => option === wanted) : alike[0]);
    }
  }
  return chosen.size === 1 ? [...chosen][0] : undefined;
}
