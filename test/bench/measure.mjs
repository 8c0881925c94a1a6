// Times whole processes. Peak memory comes from GNU time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import setup from '../support/setup.js';

process.on('exit', setup());
export const { CLI, project } = await import('../support/project.js');

const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

async function sample(p, args) {
  const memory = join(p.tmp, 'memory');
  const started = performance.now();
  const child = spawn('time', ['-f%M', '-o', memory, process.execPath, ...args], {
    cwd: p.dir,
    env: p.env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const [errors, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'close')]);
  if (code !== 0)
    throw new Error(`node ${args.join(' ')} exited with ${code}:\n${Buffer.concat(errors).toString().slice(-2000)}`);
  return { seconds: (performance.now() - started) / 1000, mib: Number(readFileSync(memory, 'utf8')) / 1024 };
}

/** Runs each of `ways` (a name, and arguments for node) in turn, `rounds` times over. Prints and gives the medians. */
export async function measure(title, p, ways, rounds) {
  const samples = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, args] of Object.entries(ways)) {
      samples[name].push(await sample(p, args));
    }
  }
  console.log(`\n${title} (median of ${rounds})`);
  const medians = {};
  for (const [name, list] of Object.entries(samples)) {
    const [seconds, mib] = ['seconds', 'mib'].map((key) => median(list.map((each) => each[key])));
    medians[name] = { seconds, mib };
    console.log(`  ${name.padEnd(28)}${seconds.toFixed(3).padStart(8)} s${mib.toFixed(0).padStart(6)} MiB`);
  }
  return medians;
}

/** Prints a figure beside its target. */
export function judge(name, value, { least = -Infinity, most = Infinity }) {
  const target = most === Infinity ? `at least ${least}` : `at most ${most}`;
  console.log(`  ${value >= least && value <= most ? 'met   ' : 'MISSED'} ${name}: ${value.toFixed(2)} (${target})`);
}
