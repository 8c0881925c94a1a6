import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../support/project.js';
import { processesOf, runFolder, withModel } from '../support/teams.js';

const ITEMS = [1, 2, 3, 4, 5, 6];
/** Each edit appends, so one that lands twice shows. */
const team = {
  limits: { concurrency: 3 },
  steps: [
    {
      id: 'loop',
      until: 'round == 3',
      chain: [
        { id: 'grow', run: 'echo $R >> rounds.txt', env: { R: '{{round}}' }, isolate: true },
        { id: 'look', agent: 'scout', task: 'look' },
      ],
    },
    {
      id: 'fan',
      each: ITEMS,
      agent: 'dev',
      task: 'sed -i "s/^line {{item}}$/&+/;s/^line {{item}}+$/&!/" shared.txt; echo x >> {{item}}.txt',
      context: false,
      verify: 'test -s rounds.txt',
    },
    {
      id: 'nest',
      isolate: true,
      chain: [
        { id: 'a', run: 'echo a >> nest.txt' },
        { id: 'b', run: 'echo b >> nest.txt' },
      ],
    },
    { id: 'last', run: 'cat rounds.txt nest.txt' },
  ],
};
const model = ({ prompt, results }) =>
  prompt.startsWith('sed') && !results.length ? { calls: [{ name: 'bash', input: { command: prompt } }] } : 'done';
const start = () => withModel(team, model, { 'shared.txt': ITEMS.map((n) => `line ${n}\n\n\n`).join('') });
const tree = (p) => p.sh('git status --porcelain; cat *.txt');

function entriesOf(p) {
  if (!existsSync(p.path('.pancode/runs')) || readdirSync(p.path('.pancode/runs')).length === 0) return [];
  const file = join(runFolder(p), 'journal.jsonl');
  return existsSync(file)
    ? readFileSync(file, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
}

const sample = (seed) =>
  fc.sample(fc.noBias(fc.record({ lines: fc.integer({ min: 1, max: 12 }), ms: fc.nat(30) })), { seed, numRuns: 10 });

test('50 kills at seeded moments, each followed by a resume, change nothing', { timeout: 240_000 }, async () => {
  const calm = await start();
  const expected = [(await calm.run()).json.text, tree(calm)];
  let kills = 0;
  for (let seed = 1; kills < 50; seed++) {
    const p = await start();
    let args = ['run', 'team.yaml'];
    for (const { lines, ms } of sample(seed)) {
      const from = entriesOf(p).length;
      const { child, done } = p.start(args);
      const fresh = () =>
        entriesOf(p)
          .slice(from)
          .filter(({ type }) => /^(job|hold|result|change|step\.end)/.test(type));
      await until(() => child.exitCode !== null || fresh().length >= lines * 2);
      await sleep(ms);
      child.kill('SIGKILL');
      if ((await done).code !== null) break;
      kills++;
      args = ['resume', 'last'];
    }
    const { json } = await p.pancode(['resume', 'last', '--json']);
    expect([json.status, json.reason, json.text, tree(p)]).toEqual(['succeeded', undefined, ...expected]);

    const finished = new Set();
    for (const { type, path, role, outcome } of entriesOf(p)) {
      if (type === 'job.start' && role !== 'verify') expect(finished, `${path} ran again`).not.toContain(path);
      if (outcome?.status === 'succeeded') finished.add(path);
    }
    expect(json.usage.costUsd + 1e-9).toBeGreaterThanOrEqual((p.server.tally.input + p.server.tally.output * 10) / 1e6);
    expect([processesOf(p), p.git('worktree', 'list').split('\n').length]).toEqual([[], 1]);
  }
});
