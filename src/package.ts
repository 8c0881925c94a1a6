import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A path inside the installed package. This file and the bundle both sit one folder below its root. */
export const packagePath = (...parts: string[]): string =>
  join(dirname(fileURLToPath(import.meta.url)), '..', ...parts);
