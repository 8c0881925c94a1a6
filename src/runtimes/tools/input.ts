import type { ValidateFunction } from 'ajv';
import type { JsonSchema } from '../../plan/types.ts';

const validators = new WeakMap<JsonSchema, Promise<ValidateFunction | undefined>>();

/** Throws what is wrong with a tool's input. A schema that ajv cannot compile is left to its MCP server to enforce. */
export async function checkInput(schema: JsonSchema, input: object | undefined): Promise<void> {
  if (!input) throw new Error('the input is not a JSON object');
  if (!validators.has(schema)) {
    const compiling = import('../../language/validator.ts').then(({ compile }) => compile(schema));
    validators.set(
      schema,
      compiling.catch(() => undefined),
    );
  }
  const validate = await validators.get(schema);
  if (!validate || validate(input)) return;
  const problems = validate.errors?.map(({ instancePath, message, params }) =>
    [instancePath.slice(1) || 'the input', message, params.additionalProperty].filter(Boolean).join(' '),
  );
  throw new Error(problems?.join('; '));
}
