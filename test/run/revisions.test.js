import { describe, expect, test } from 'vitest';
import { logOf, withModel, withTeam } from '../support/teams.js';
import { log, resume } from './support.js';

const plain = { git: false };

/** Its task names it. It answers as `NAME said`, and logs any earlier answer that it is shown. */
const recalling = (more = '') => ({
  command: `read -r name || true
    earlier=$(sed -n '/<earlier-answer>/,/<.earlier-answer>/p' | sed '1d;$d')
    [ -z "$earlier" ] || ${log('$name: $earlier')}
    echo "$name said${more}"`,
});
const agents = { author: recalling(), critic: recalling() };
const pair = (suffix = '') => ['author', 'critic'].map((agent) => ({ agent, task: agent + suffix }));
const own = (...names) => names.map((name) => `${name}: ${name} said`);

describe('on a revision, each agent is shown its own earlier answer', () => {
  async function shown(step, { files, team, options = plain } = {}) {
    const p = withTeam({ agents, steps: [step, { approve: 'Good?' }], ...team }, files, options);
    expect((await p.run()).code).toBe(5);
    expect((await resume(p, '--revise', 'More.')).code).toBe(5);
    return logOf(p).sort();
  }

  test.each(['chain', 'batch'])('in a %s', async (kind) => {
    expect(await shown({ [kind]: pair() })).toEqual(own('author', 'critic'));
  });

  test('for its own item, in an each of a chain', async () => {
    expect(await shown({ each: ['a', 'b'], chain: pair(' {{item}}') })).toEqual(
      own('author a', 'author b', 'critic a', 'critic b'),
    );
  });

  test('for its own item, in a chain that holds an each', async () => {
    const chain = [{ each: ['a', 'b'], ...pair(' {{item}}')[0] }, pair()[1]];
    expect(await shown({ chain })).toEqual(own('author a', 'author b', 'critic'));
  });

  test('in a sub-team', async () => {
    const files = { 'sub.yaml': { agents, steps: pair() } };
    expect(await shown({ team: 'sub.yaml' }, { files })).toEqual(own('author', 'critic'));
  });

  test("from a loop's last round", async () => {
    const team = { agents: { author: recalling(' in round $R'), critic: recalling(' in round $R') } };
    const loop = { chain: pair(' {{round}}'), until: 'round == 2', env: { R: '{{round}}' } };
    expect((await shown(loop, { team })).filter((line) => /^\w+ 1:/.test(line))).toEqual([
      'author 1: author 2 said in round 2',
      'critic 1: critic 2 said in round 2',
    ]);
  });

  test('from the attempt that won', async () => {
    const claim = 'for n in 1 2 3 4; do mkdir "$TMPDIR/$n" 2>/dev/null && break; done; echo $n > attempt';
    const team = { agents: { author: recalling(' in $(cat attempt)'), critic: recalling(' in $(cat attempt)') } };
    const step = { chain: [{ run: claim }, ...pair()], bestOf: 2, verify: 'grep -qv 1 attempt' };
    expect([...new Set(await shown(step, { team, options: {} }))]).toEqual([
      'author: author said in 2',
      'critic: critic said in 2',
    ]);
  });
});

describe('in a chain that is retried after its verify', () => {
  const secondTime = '[ -e "$TMPDIR/tried" ] || { touch "$TMPDIR/tried"; false; }';
  const retried = { chain: pair(), verify: secondTime, retries: 1 };

  test('each agent is shown its own earlier answer', async () => {
    const p = withTeam({ agents, steps: [retried] }, {}, plain);
    expect([(await p.run()).code, logOf(p)]).toEqual([0, own('author', 'critic')]);
  });

  test("a model is given its own earlier answer, and not another's conversation", async () => {
    const model = ({ system }) => `answer-of-${/<(author|critic)>/.exec(system)[1]}`;
    const team = {
      agents: { author: { instructions: '<author>' }, critic: { instructions: '<critic>' } },
      steps: [{ ...retried, chain: pair().map((step) => ({ ...step, context: false })) }],
    };
    const p = await withModel(team, model, {}, plain);
    expect((await p.run()).code).toBe(0);
    expect(p.server.requests.map(({ raw }) => [...new Set(raw.match(/answer-of-\w+/g))])).toEqual([
      [],
      [],
      ['answer-of-author'],
      ['answer-of-critic'],
    ]);
  });
});
