// Steps on Temporal, with the server, the git remote, the runner and all workers on this machine.
// Needs `npm ci --prefix test/real`, and GNU time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { judge } from './measure.mjs';

const { startCluster } = await import('../real/cluster.js');
const STEPS = Number(process.env.STEPS ?? 160);
const SLOTS = 4;
const cluster = await startCluster();

/** Gives the seconds that `count` steps take. The runner's CPU time includes its git commands. */
async function time(title, count, step, concurrency) {
  const each = Array.from({ length: count }, (_, index) => index);
  const p = cluster.machine({ 'team.yaml': { limits: { concurrency }, steps: [{ each, ...step }] } });
  const figures = join(p.tmp, 'figures');
  const args = ['-f%e %U %S %M', '-o', figures, process.execPath, cluster.cli, 'run', 'team.yaml', '--quiet'];
  const child = spawn('time', [...args, ...cluster.flags()], {
    cwd: p.dir,
    env: p.env,
    stdio: ['ignore', 'ignore', 2],
  });
  if ((await once(child, 'close'))[0] !== 0) throw new Error(`${title}: the run failed`);
  const [seconds, user, system, kib] = readFileSync(figures, 'utf8').split(' ').map(Number);
  const runner = `runner: ${(((user + system) / count) * 1000).toFixed(0)} ms of CPU a step, ${(kib / 1024).toFixed(0)} MiB`;
  console.log(`  ${`${count} ${title}`.padEnd(46)}${seconds.toFixed(1).padStart(6)} s   ${runner}`);
  return seconds;
}

try {
  const waiting = { run: 'sleep 2' };
  await cluster.worker({ slots: SLOTS });
  await time('empty steps, one at a time', 40, { run: 'true' }, 1);
  const one = await time('steps of 2 s, 1 worker', STEPS, waiting, 32);
  for (let more = 0; more < 3; more++) await cluster.worker({ slots: SLOTS });
  const four = await time('steps of 2 s, 4 workers', STEPS, waiting, 32);
  const landing = { run: 'echo x > "file-$N"', env: { N: '{{item}}' }, isolate: true };
  await time('isolated steps that land a file, 4 workers', STEPS, landing, 32);
  judge('speed-up of 4 workers over 1', one / four, { least: 3.5 });
} finally {
  await cluster.close();
}
