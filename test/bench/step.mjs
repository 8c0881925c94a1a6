import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export const CONCURRENCY = 8;

/** What pancode starts for `run: "true"`. */
export const step = async () =>
  (await promisify(execFile)('bash', ['--norc', '-e', '-o', 'pipefail', '-c', 'true'])).stdout;
