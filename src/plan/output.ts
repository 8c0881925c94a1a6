import { resolve } from 'node:path';
import { messageOf } from '../core/errors.ts';
import { resolveRef } from '../language/shape.ts';
import { nearest } from '../language/suggest.ts';
import { check } from '../team/check.ts';
import type { Place } from '../team/place.ts';
import { isFile, type Located, load } from '../team/read.ts';
import { isObject, type Schema, schemaOf, within } from '../team/schemas.ts';
import { folderOf, include, type TeamContext } from './context.ts';
import type { JsonSchema, PlannedStep } from './types.ts';

const BUILT_IN = ['findings', 'tasks'];

/** Finds what would make a well-formed schema fail to compile, or never be met. */
function inspect(part: unknown, meta: Schema | undefined, place: Place, root: JsonSchema): void {
  if (typeof part !== 'object' || !part || !meta?.type) return;
  if (meta === schemaOf('output') && isObject(part)) {
    const { $ref, pattern, required, properties, nullable, type } = part;
    if (typeof $ref === 'string' && resolveRef(root, $ref) === undefined)
      place.at('$ref').error(`\`${$ref}\` is not in this schema`);
    if (nullable !== undefined && !type) place.at('nullable').keyError('`nullable` has no effect without `type`');
    try {
      new RegExp(String(pattern), 'u');
    } catch (error) {
      place.at('pattern').error(messageOf(error));
    }
    const fields = Object.keys(properties ?? {});
    (required as string[] | undefined)?.forEach((name, i) => {
      const likely =
        !fields.includes(name) &&
        nearest(
          name,
          fields.filter((field) => !(required as string[]).includes(field)),
        );
      if (likely) place.at('required').at(i).error(`\`properties\` has no \`${name}\`; did you mean \`${likely}\`?`);
    });
  }
  for (const [name, inner] of Object.entries(part)) {
    const key = Array.isArray(part) ? Number(name) : name;
    inspect(inner, within(meta, key), place.at(key), root);
  }
}

function inspected({ data, place }: Located<JsonSchema>): Located<JsonSchema> {
  inspect(data, schemaOf('output'), place, data);
  return { data, place };
}

/** A step's `output`: a built-in form, a schema, or the path of one. */
export function planOutput(
  context: TeamContext,
  output: string | object | undefined,
  place: Place,
): Pick<PlannedStep, 'output' | 'findings' | 'tasks'> {
  if (output === undefined) return {};
  if (typeof output === 'object') return { output: inspected({ data: check(output, 'output', place), place }).data };
  const form = output.toLowerCase();
  if (BUILT_IN.includes(form)) {
    const { type, required, properties } = schemaOf(form) as JsonSchema;
    return { output: { type, required, properties }, [form]: true };
  }
  const file = resolve(folderOf(context, place), output);
  if (isFile(file)) return { output: include(context, file, () => inspected(load(file, 'output'))).data };
  const meant = nearest(output, BUILT_IN);
  place.error(
    meant
      ? `\`output\` cannot be \`${output}\`; did you mean \`${meant}\`?`
      : `there is no schema file \`${output}\`; \`output\` is a JSON Schema, the path of one from this file, \`findings\` or \`tasks\``,
  );
  return { output: {} };
}
