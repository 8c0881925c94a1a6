// The floor: a Node loop that spawns the same commands and does nothing else.
// Usage: node bare.mjs chain|fan-out COUNT
import { CONCURRENCY, step } from './step.mjs';

let left = Number(process.argv[3]);
const worker = async () => {
  while (left-- > 0) await step();
};
await Promise.all(Array.from({ length: process.argv[2] === 'chain' ? 1 : CONCURRENCY }, worker));
