// Times the lists with 5,000 stored runs, against a bare start of Node.
// Usage: npm run build && node test/bench/runs.mjs
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cli = join(import.meta.dirname, '../../dist/cli.js');
const run = join(import.meta.dirname, '../journal/fixtures/version-1');
const cwd = mkdtempSync(join(tmpdir(), 'bench-runs-'));

function time(args, rounds) {
  const times = Array.from({ length: rounds }, () => {
    const start = performance.now();
    execFileSync(process.execPath, args, { cwd, env: { HOME: cwd }, maxBuffer: 1e9 });
    return performance.now() - start;
  });
  return times.sort((a, b) => a - b)[rounds >> 1];
}

try {
  for (let at = 0; at < 5000; at++) cpSync(run, join(cwd, '.pancode/runs', `run${at}`), { recursive: true });
  const bare = time(['-e', '0'], 15);
  const show = (name, ms) =>
    console.log(`${name.padEnd(24)}${ms.toFixed(0).padStart(5)} ms  ${(ms / bare).toFixed(1)}x`);
  show('node -e 0', bare);
  show('runs, with no index', time([cli, 'runs'], 1));
  for (const command of ['runs', 'runs --json', 'cost', 'metrics'])
    show(command, time([cli, ...command.split(' ')], 15));
} finally {
  rmSync(cwd, { recursive: true });
}
