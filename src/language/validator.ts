import type { ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';

/** Compiles a user's schema of any draft since 7. The drafts differ only in how they spell a tuple. */
export function compile({ $schema: _, ...schema }: Record<string, unknown>): ValidateFunction {
  const Ajv = JSON.stringify(schema).includes('"prefixItems"') ? Ajv2020 : Ajv2019;
  const ajv = new Ajv({ allErrors: true, strict: false, meta: false, validateSchema: false, logger: false });
  formats.default(ajv);
  return ajv.compile(schema);
}
