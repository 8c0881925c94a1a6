/** Some schemas hold the arguments of tools, by the tool's name. */
import { UserError } from '../core/errors.ts';
import { check } from './check.ts';
import { Place, Source } from './place.ts';
import { type JsonSchema, type Kind, schemaOf } from './schemas.ts';

/** Gives each tool's description, and the JSON Schema of its arguments. */
export const toolsOf = <Name extends string>(kind: Kind) =>
  Object.fromEntries(
    Object.entries(schemaOf(kind).properties as Record<string, JsonSchema>).map(
      ([name, { description, ...schema }]) => [name, { description, inputSchema: schema }],
    ),
  ) as Record<Name, { description: string; inputSchema: JsonSchema }>;

/** Reads the arguments of a call as tolerantly as a file, or throws a UserError with all their mistakes. */
export function argumentsOf<T>(kind: Kind, tool: string, args: unknown): T {
  const place = new Place(new Source(''));
  const data = check<Record<string, T>>({ [tool]: args ?? {} }, kind, place)[tool] as T;
  const { problems } = place.source;
  if (problems.length)
    throw new UserError(problems.map(({ file, message }) => `${file.slice(1)}: ${message}`).join('\n'));
  return data;
}
