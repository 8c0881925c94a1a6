import type { Team } from '../generated/team.ts';
import { suggest } from '../language/suggest.ts';
import { describe, TYPES } from '../team/check.ts';
import type { Place, Span } from '../team/place.ts';
import { isObject } from '../team/schemas.ts';
import { tolerate } from '../team/tolerate.ts';
import type { Input } from './types.ts';

const typeOf = (value: unknown): Input['type'] => (Array.isArray(value) ? 'array' : (typeof value as Input['type']));

/** A value as the type of its input. Lists and maps may come as JSON, which is also how a template prints them. */
export function readInput(input: Input, given: unknown, span?: Span): { value: unknown } | { error: string } {
  const { type, enum: options } = input;
  let value = given;
  if (typeof given === 'string' && (type === 'array' || type === 'object') && /^\s*[[{]/.test(given)) {
    try {
      value = JSON.parse(given);
    } catch {
      return { error: `must be ${TYPES[type]}, and is not valid JSON` };
    }
  } else if (type !== 'object' && !Array.isArray(given))
    value = tolerate(given, { type, enum: options }, span && { ...span });
  const fits =
    type === 'integer' ? Number.isInteger(value) : type === 'object' ? isObject(value) : typeOf(value) === type;
  if (!fits) return { error: `must be ${TYPES[type]}, but is ${describe(given)}` };
  const stray = options && [value].flat().find((one) => !options.includes(one));
  return stray === undefined
    ? { value }
    : { error: `cannot be ${describe(stray)}${suggest(String(stray), options?.map(String) ?? [])}` };
}

export function planInputs(inputs: Team['inputs'] = {}, top: Place): Record<string, Input> {
  const planned = Object.entries(inputs).map(([name, { default: fallback, enum: options, ...written }]) => {
    const place = top.at(name);
    const input: Input = { ...written, type: written.type ?? typeOf(fallback ?? options?.[0] ?? '') };
    const read = (value: unknown, at: Place, as: Input) => {
      const result = readInput(as, value, at.span);
      if ('error' in result && !place.damaged) at.error(`input \`${name}\` ${result.error}`);
      return 'value' in result ? result.value : value;
    };
    if (options)
      input.enum = input.type === 'array' ? options : options.map((one, i) => read(one, place.at('enum').at(i), input));
    if (fallback != null) input.default = read(fallback, place.at('default'), input);
    return [name, input];
  });
  return Object.fromEntries(planned);
}
