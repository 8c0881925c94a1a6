// 1,000 items that wait for each other at random, beside the least time that their graph and the slots allow.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { CLI, judge, measure, project } from './measure.mjs';

const [ITEMS, SLOTS] = [1000, 8];

/** Each item needs up to three of the `reach` items before it, so a small reach makes a long critical path. */
function graphOf(reach) {
  const draw = fc.record({ ms: fc.integer({ min: 100, max: 300 }), picks: fc.array(fc.nat(), { maxLength: 3 }) });
  return fc.sample(fc.noBias(draw), { numRuns: ITEMS, seed: reach }).map(({ ms, picks }, id) => ({
    id,
    seconds: ms / 1000,
    needs: id === 0 ? [] : picks.map((pick) => id - 1 - (pick % Math.min(id, reach))),
  }));
}

for (const reach of [ITEMS, 10]) {
  const items = graphOf(reach);
  const ends = [];
  for (const { seconds, needs } of items) ends.push(seconds + Math.max(0, ...needs.map((need) => ends[need])));
  const path = Math.max(...ends);
  const share = items.reduce((sum, { seconds }) => sum + seconds, 0) / SLOTS;
  const env = { ID: '{{item.id}}', TIME: '{{item.seconds}}' };
  const run = 'echo "start $ID" >> "$TMPDIR/log"; sleep "$TIME"; echo "end $ID" >> "$TMPDIR/log"';
  const step = { each: items.toReversed(), key: '{{item.id}}', after: 'item.needs', env, run };
  const p = project({ 'team.yaml': { steps: [step] } });
  const title = `${ITEMS} items, with a critical path of ${path.toFixed(1)} s and ${share.toFixed(1)} s for each slot`;
  const { pancode } = await measure(title, p, { pancode: [CLI, 'run', 'team.yaml'] }, 1);
  const log = readFileSync(join(p.tmp, 'log'), 'utf8').split('\n');
  for (const { id, needs } of items)
    for (const need of needs) assert(log.indexOf(`end ${need}`) < log.indexOf(`start ${id}`));
  judge('times the longer of the two', pancode.seconds / Math.max(path, share), { most: 1.15 });
}
