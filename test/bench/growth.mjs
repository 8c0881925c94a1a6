// How time grows with the number of steps and with the size of an output.
import { CLI, judge, measure, project } from './measure.mjs';

const shapes = {
  chain: (count) => Array.from({ length: count }, () => ({ run: 'true' })),
  'fan-out': (count) => [{ each: [...Array(count).keys()], run: 'true' }],
  output: (bytes) => [
    { id: 'big', run: `head -c ${bytes} < <(yes 'a line of ordinary output')` },
    { run: 'wc -c', stdin: '{{steps.big.output}}' },
  ],
};

async function grow(title, shape, size, rounds) {
  const p = project({
    'small.yaml': { steps: shapes[shape](size) },
    'large.yaml': { steps: shapes[shape](size * 10) },
  });
  const { small, large } = await measure(
    title,
    p,
    { small: [CLI, 'run', 'small.yaml'], large: [CLI, 'run', 'large.yaml'] },
    rounds,
  );
  judge('times as long', large.seconds / small.seconds, { most: 11 });
  if (shape !== 'output') judge('MB', large.mib * 1.048576, { most: 300 });
}

await grow('A chain of 1,000 and of 10,000', 'chain', 1000, 3);
await grow('A fan-out of 1,000 and of 10,000', 'fan-out', 1000, 3);
await grow('An output of 5 MB and of 50 MB, passed on', 'output', 5_000_000, 5);
