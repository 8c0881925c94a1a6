// What 12,000 files of packages add to a worktree, beside `cp -a`, and how many worktrees a fan-out makes.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, judge, project } from './measure.mjs';

const [PACKAGES, FILES, ROUNDS] = [400, 30, 5];
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

const step = (id) => ({ id, run: 'true', isolate: true });
const p = project({
  '.gitignore': 'node_modules\n',
  'team.yaml': { steps: [step('first'), step('reused')] },
  'many.yaml': {
    steps: [{ each: [...Array(40).keys()], run: 'pwd >> "$TMPDIR/folders"; mktemp made.XXXXXX', verify: 'sleep 0.5' }],
  },
});
for (let at = 0; at < PACKAGES; at++) {
  const folder = p.path(`node_modules/package-${at}/lib`);
  mkdirSync(folder, { recursive: true });
  for (let file = 0; file < FILES; file++) writeFileSync(join(folder, `${file}.js`), `// ${at}\n`.repeat(3000));
}

const times = { copy: [], first: [], reused: [] };
for (let round = 0; round < ROUNDS; round++) {
  p.sh('sync; sleep 2');
  const began = performance.now();
  p.sh('cp -a node_modules "$TMPDIR/copy"');
  times.copy.push(performance.now() - began);
  p.sh('rm -r "$TMPDIR/copy"; sync; sleep 2');
  const { json } = await p.run();
  // From the start of a step to its `fork` entry is the making of its worktree.
  const journal = readFileSync(p.path(`.pancode/runs/${json.id}/journal.jsonl`), 'utf8');
  const entries = journal.trim().split('\n').map(JSON.parse);
  const timeOf = (path, type) => entries.find((entry) => entry.path === path && entry.type === type).time;
  for (const id of ['first', 'reused']) times[id].push(timeOf(id, 'fork') - timeOf(id, 'step.start'));
}
const [copy, first, reused] = Object.values(times).map(median);
console.log(`\n${PACKAGES * FILES} files of packages (median of ${ROUNDS})`);
console.log(`  cp -a ${copy.toFixed(0)} ms, the first worktree ${first} ms, a reused one ${reused} ms`);
judge('the first worktree, in times cp -a', first / copy, { most: 1.5 });
judge('a reused one, in times cp -a', reused / copy, { most: 0.2 });

p.sh(`node ${CLI} run many.yaml --quiet`);
judge('worktrees for 40 verified items, 8 at a time', Number(p.sh('sort -u "$TMPDIR/folders" | wc -l')), { most: 10 });
