// Steps that wait: a slow step beside a chain, and many isolated items that are each verified.
import { CLI, judge, measure, project } from './measure.mjs';

const [ITEMS, CONCURRENCY] = [200, 8];
const files = Object.fromEntries(Array.from({ length: ITEMS }, (_, at) => [`src/${at}.js`, 'old\n']));
const p = project({
  ...files,
  'beside.yaml': {
    steps: [{ batch: [{ run: 'sleep 3' }, { chain: Array.from({ length: 5 }, () => ({ run: 'sleep 0.5' })) }] }],
  },
  'items.yaml': {
    agents: { porter: { command: 'sleep 1; echo new > "$FILE"' } },
    steps: [
      { each: { glob: 'src/*.js' }, agent: 'porter', task: 'Port it', env: { FILE: '{{item}}' }, verify: 'sleep 1' },
    ],
  },
});

await measure('A 3 s step beside a chain of five 0.5 s steps', p, { pancode: [CLI, 'run', 'beside.yaml'] }, 3);
const { pancode } = await measure(`${ITEMS} isolated, verified items`, p, { pancode: [CLI, 'run', 'items.yaml'] }, 1);
if (p.git('diff', '--name-only').split('\n').length !== ITEMS) throw new Error('not every item landed');
judge('times (agent + two verifies) x items / concurrency', pancode.seconds / ((3 * ITEMS) / CONCURRENCY), {
  most: 1.3,
});
