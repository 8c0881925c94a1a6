// How often a `verify` that 32 items share is run, and what that saves when it keeps a core busy.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, judge, measure, project } from './measure.mjs';

const ITEMS = 32;
const BAD = ['5', '17', '29'];
const names = Array.from({ length: ITEMS }, (_, at) => String(at));
const COUNT = 'echo run >> "$TMPDIR/runs"';
/** It keeps a core busy for about three seconds. */
const BUSY = 'for round in {1..10}; do node -e "for (let n = 0; n < 1e9; n++);"; done';

/** Each agent takes from half a second to a second and a half. */
function team(verify, bad = []) {
  const pause = 'sleep $(( (n * 7 % 11 + 5) * 100 ))e-3';
  const work = `case " ${bad.join(' ')} " in *" $n "*) touch $n.bad;; *) touch $n.good;; esac`;
  const agent = { command: `read -r n; ${pause}; ${work}` };
  return { steps: [{ each: names, agent, task: '{{item}}\n', verify, allowFailure: true }] };
}

async function count(title, verify, bad, most) {
  const p = project({ 'team.yaml': team(`${COUNT}; ${verify}; ! ls *.bad`, bad) });
  const { pancode } = await measure(title, p, { pancode: [CLI, 'run', 'team.yaml'] }, 1);
  if (p.sh('ls *.good').trim().split('\n').length !== ITEMS - bad.length) throw new Error('not every good item landed');
  judge('runs of verify', readFileSync(join(p.tmp, 'runs'), 'utf8').split('\n').length - 1, { most });
  rmSync(join(p.tmp, 'runs'));
  return { p, seconds: pancode.seconds };
}

await count(`${ITEMS} items, one verify of a second`, 'sleep 1', [], 12);
await count('The same, of which three are bad', 'sleep 1', BAD, 32);
const { p, seconds } = await count('A verify that keeps a core busy', BUSY, [], 12);
p.write({ 'once.yaml': { steps: [{ each: names, run: BUSY }] } });
const { once } = await measure('That verify alone, once for each item', p, { once: [CLI, 'run', 'once.yaml'] }, 1);
judge('times as long as verifying each item once', seconds / once.seconds, { most: 0.5 });
