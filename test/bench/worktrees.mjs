// Times 32 isolated one-file edits in a repository of 20,000 files, four at a time, against plain git worktrees.
// Usage: npm run build && node test/bench/worktrees.mjs [ROUNDS]
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pLimit from 'p-limit';

const [FOLDERS, FILES, EDITS, CONCURRENCY] = [200, 100, 32, 4];
const rounds = Number(process.argv[2] ?? 3);
const cli = join(import.meta.dirname, '../../dist/cli.js');

const top = mkdtempSync(join(tmpdir(), 'bench-worktrees-'));
const repo = join(top, 'repo');
const env = { PATH: process.env.PATH, HOME: top, TMPDIR: top };
const run = (file, ...args) => promisify(execFile)(file, args, { cwd: repo, env });
const sh = async (script) => (await run('bash', '-eo', 'pipefail', '-c', script)).stdout;
const edited = Array.from({ length: EDITS }, (_, at) => `d${at}/f0.js`);

async function prepare() {
  for (let folder = 0; folder < FOLDERS; folder++) {
    mkdirSync(join(repo, `d${folder}`), { recursive: true });
    for (let file = 0; file < FILES; file++) {
      writeFileSync(join(repo, `d${folder}/f${file}.js`), `export const value = '${folder}/${file}';\n`.repeat(20));
    }
  }
  const step = { each: edited, isolate: true, env: { FILE: '{{item}}' }, run: 'echo edit >> "$FILE"' };
  writeFileSync(join(repo, 'team.yaml'), JSON.stringify({ limits: { concurrency: CONCURRENCY }, steps: [step] }));
  writeFileSync(join(top, '.gitconfig'), '[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n');
  await sh('git init -q; git add -A; git commit -qm start; git repack -adq');
}

const ways = {
  pancode: () => run(process.execPath, cli, 'run', 'team.yaml', '--quiet'),
  // `worktree add` now and then trips over another's half-made folder, and is tried again.
  git: () =>
    pLimit(CONCURRENCY).map(edited, (file, at) =>
      sh(`add() { git worktree add -q --detach ../w${at}; }; add || add
        echo edit >> ../w${at}/${file}
        git -C ../w${at} diff | git apply
        remove() { git worktree remove --force ../w${at}; }; remove || remove`),
    ),
};

async function time(way) {
  await sh('git checkout -q .; sleep 1; git status -s');
  const start = performance.now();
  await way();
  const seconds = (performance.now() - start) / 1000;
  while (readdirSync(top).some((name) => name.startsWith('pancode-'))) await sleep(20);
  const tidy = (performance.now() - start) / 1000;
  assert.deepEqual((await sh('git diff --name-only')).trim().split('\n'), edited.toSorted());
  assert.equal((await sh('git worktree list')).trim().split('\n').length, 1);
  return { seconds, tidy };
}

try {
  await prepare();
  const times = { pancode: [], git: [] };
  for (let round = 0; round < rounds; round++) {
    for (const [name, way] of Object.entries(ways)) times[name].push(await time(way));
  }
  const median = (name, key) => times[name].map((time) => time[key]).sort((a, b) => a - b)[rounds >> 1];
  for (const [key, label] of Object.entries({ seconds: 'until it returns', tidy: 'until all files are deleted' })) {
    const [ours, plain] = [median('pancode', key), median('git', key)];
    console.log(
      `${label}: pancode ${ours.toFixed(2)} s, git ${plain.toFixed(2)} s, ratio ${(ours / plain).toFixed(2)}`,
    );
  }
} finally {
  rmSync(top, { recursive: true, force: true });
}
