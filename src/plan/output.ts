import { resolve } from 'node:path';
import { nearest } from '../language/suggest.ts';
import { Place } from '../team/place.ts';
import { isFile, type Located, readSource } from '../team/read.ts';
import { schemaOf } from '../team/schemas.ts';
import { parseYaml } from '../team/yaml.ts';
import { folderOf, include, type TeamContext } from './context.ts';
import { readSchema } from './output-schema.ts';
import type { JsonSchema, PlannedStep } from './types.ts';

function loadSchema(file: string): Located<JsonSchema> {
  const source = readSource(file);
  const raw = source.problems.length ? undefined : parseYaml(source);
  const place = new Place(source);
  return { data: readSchema(raw, place), place };
}

/** A step's `output`: `findings`, a schema, or the path of one. */
export function planOutput(
  context: TeamContext,
  output: string | object | undefined,
  place: Place,
): Pick<PlannedStep, 'output' | 'findings'> {
  if (output === undefined) return {};
  if (typeof output === 'object') return { output: readSchema(output, place) };
  if (output.toLowerCase() === 'findings') {
    const { type, required, properties } = schemaOf('findings') as JsonSchema;
    return { output: { type, required, properties }, findings: true };
  }
  const file = resolve(folderOf(context, place), output);
  if (isFile(file)) return { output: include(context, file, loadSchema).data };
  place.error(
    nearest(output, ['findings'])
      ? `\`output\` cannot be \`${output}\`; did you mean \`findings\`?`
      : `there is no schema file \`${output}\`; \`output\` is a JSON Schema, the path of one from this file, or \`findings\``,
  );
  return { output: {} };
}
