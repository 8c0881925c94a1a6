import type { JsonSchema } from '../../plan/types.ts';
import type { Host } from '../types.ts';

/** Gives what the model is shown. What it throws is shown too, as an error. */
export type Run<Input = never> = (input: Input, host: Host) => string | Promise<string>;

export interface Tool {
  description?: string;
  inputSchema: JsonSchema;
  /** It gets only input that fits the schema. */
  run: Run;
}

/** The agent may not do this, as opposed to having done it wrong. */
export class Denied extends Error {}
