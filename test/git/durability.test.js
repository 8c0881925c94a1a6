import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { logOf, withTeam } from '../support/teams.js';

/** Loaded into the runner. At each sync of the journal, it logs whether the landing is on record and in the files. */
const SPY = `
const fs = require('node:fs');
for (const name of ['fdatasyncSync', 'fsyncSync']) {
  const sync = fs[name];
  fs[name] = (fd) => {
    sync(fd);
    const runs = fs.existsSync('.pancode/runs') ? fs.readdirSync('.pancode/runs') : [];
    const journal = runs
      .map((id) => '.pancode/runs/' + id + '/journal.jsonl')
      .find((file) => fs.existsSync(file) && fs.statSync(file).ino === fs.fstatSync(fd).ino);
    if (!journal) return;
    const recorded = fs.readFileSync(journal, 'utf8').includes('"type":"change"');
    const files = fs.readdirSync('.').filter((file) => file.endsWith('.txt'));
    fs.appendFileSync(process.env.TMPDIR + '/log', JSON.stringify({ recorded, files }) + '\\n');
  };
}
require('node:module').syncBuiltinESMExports();
`;

test.each([
  ['a step', {}, { isolate: true }],
  ['an isolated run', { isolate: true }, {}],
])('the landing of %s is synced to the journal before any file changes', async (_, team, step) => {
  const p = withTeam({ ...team, steps: [{ run: 'rm old.txt; echo x > new.txt', ...step }] }, { 'old.txt': 'old\n' });
  const spy = join(p.home, 'spy.cjs');
  writeFileSync(spy, SPY);
  const { code } = await p.run([], { env: { NODE_OPTIONS: `--require ${JSON.stringify(spy)}` } });
  expect([code, p.sh('ls *.txt')]).toEqual([0, 'new.txt\n']);
  const syncs = logOf(p).map((line) => JSON.parse(line));
  expect(syncs.find(({ recorded }) => recorded)).toEqual({ recorded: true, files: ['old.txt'] });
});
