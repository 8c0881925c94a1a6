import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../support/project.js';
import { runFolder, withTeam } from '../support/teams.js';

/** Each edit appends, so one that is made twice shows. `c` and `d` change the lines of those that they need. */
const tasks = [
  { id: 'a', file: 'one', needs: [] },
  { id: 'b', file: 'two', needs: [] },
  { id: 'c', file: 'one', needs: ['a'] },
  { id: 'd', file: 'two', needs: ['b', 'c'] },
];
const step = {
  each: tasks,
  key: '{{item.id}}',
  after: 'item.needs',
  env: { ID: '{{item.id}}', FILE: '{{item.file}}' },
  agent: { command: 'echo $ID >> $FILE' },
  task: 'Work.',
  verify: 'test -s $FILE',
  commit: 'Do {{item.id}}',
};
const WAYS = {
  'one branch': [{ steps: [step, { run: 'touch last' }] }, ['--branch', 'work']],
  'a branch for each item': [{ steps: [{ ...step, branch: 'do/{{item.id}}' }] }, []],
};

/** For each branch, its commits with their edits. Those that do not wait for each other may come in any order. */
const historyOf = (p) =>
  p
    .git('branch', '--format=%(refname:short)')
    .split('\n')
    .map((name) => {
      const commits = p.git('log', '-p', '--format=%x00%s', `main..${name}`).split('\0');
      return [name, ...commits.map((text) => text.trim()).sort()];
    });

function linesOf(p) {
  if (!existsSync(p.path('.pancode/runs')) || readdirSync(p.path('.pancode/runs')).length === 0) return 0;
  const file = join(runFolder(p), 'journal.jsonl');
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').length : 0;
}

test.for(Object.keys(WAYS))(
  'kills at seeded moments give the same commits on %s',
  { timeout: 120_000 },
  async (way) => {
    const [team, flags] = WAYS[way];
    const calm = withTeam(team);
    await calm.run(flags);
    const moments = fc.noBias(fc.record({ lines: fc.integer({ min: 4, max: 14 }), ms: fc.nat(40) }));
    const seeds = Number(process.env.KILL_SEEDS ?? 1);
    for (let seed = 1; seed <= seeds; seed++) {
      const p = withTeam(team);
      let args = ['run', 'team.yaml', ...flags];
      let code = null;
      for (const { lines, ms } of fc.sample(moments, { seed, numRuns: 12 })) {
        const from = linesOf(p);
        const { child, done } = p.start(args);
        await until(() => child.exitCode !== null || linesOf(p) >= from + lines);
        await sleep(ms);
        child.kill('SIGKILL');
        ({ code } = await done);
        if (code !== null) break;
        args = ['resume', 'last'];
      }
      if (code === null) await p.pancode(['resume', 'last']);
      const { json } = await p.pancode(['show', 'last', '--json']);
      expect([json.status, historyOf(p), p.git('status', '--short')]).toEqual(['succeeded', historyOf(calm), '']);
    }
  },
);
