import { describe, expect, test } from 'vitest';
import { logOf, stepsOf, waitFor, withTeam } from '../support/teams.js';

const plain = { git: false };

describe('each', () => {
  test('a glob is sorted, leaves out ignored files, and must match', async () => {
    const files = {
      '.gitignore': 'src/gen*\n',
      'src/b.js': '',
      'src/a b.js': '',
      'src/gen.js': '',
      'src/deep/c.js': '',
    };
    const steps = [
      { id: 'all', each: { glob: 'src/**/*.js' }, run: 'cat', stdin: '{{index}} {{item}}' },
      { id: 'none', each: { glob: '*.py' }, run: 'true' },
    ];
    const { all, none } = stepsOf(await withTeam({ steps }, files).run());
    expect(all.output).toEqual(['0 src/a b.js', '1 src/b.js', '2 src/deep/c.js']);
    expect(none).toMatchObject({ status: 'failed', reason: 'no file matches *.py' });
  });

  test('the window slides past a slow item, and repeated items stay apart', async () => {
    const run = `case $ITEM in slow) ${waitFor('last')};; last) touch "$TMPDIR/last";; esac; echo $ITEM`;
    const items = ['slow', 'a', 'a', 'last'];
    const result = await withTeam(
      { steps: [{ id: 'e', each: items, concurrency: 2, run, env: { ITEM: '{{item}}' }, timeout: 20 }] },
      {},
      plain,
    ).run();
    expect(Object.keys(stepsOf(result))).toEqual(['e', 'e[slow]', 'e[a]', 'e[a][2]', 'e[last]']);
    expect(stepsOf(result).e.output).toEqual(items);
  });

  test("an expression's list, with each item's steps seeing only each other", async () => {
    const output = { type: 'array', items: { type: 'object', properties: { n: { type: 'integer' } } } };
    const chain = [
      { id: 'in', run: 'sleep 0.0$N; echo $N', env: { N: '{{item.n}}' } },
      { run: 'cat', stdin: '<{{steps.in.output}}>' },
    ];
    const steps = [
      { id: 'list', run: 'echo \'[{"n":9},{"n":0},{"n":2}]\'', output },
      { each: 'steps.list.output.filter(x, x.n > 0)', chain },
    ];
    expect(JSON.parse((await withTeam({ steps }, {}, plain).run()).json.text)).toEqual(['<9>', '<2>']);
  });
});

describe('until', () => {
  test('a round sees the last one, and its first agent is given it', async () => {
    const chain = [
      { id: 'say', agent: 'echo', task: 'Round {{round}}' },
      { id: 'check', run: 'cat', stdin: 'check {{round}} after [{{last.check.output}}]' },
    ];
    const steps = [
      { id: 'loop', chain, until: 'round == 2' },
      { run: 'cat', stdin: '{{steps.check.output}}' },
    ];
    const result = await withTeam({ agents: { echo: { command: 'cat' } }, steps }, {}, plain).run();
    expect(result.json.text).toBe('check 2 after [check 1 after []]');
    expect(stepsOf(result)['loop#2/say'].output).toContain('check 1 after []');
  });

  test('prose ends nothing; the step fails after its rounds, and a resume gives it more', async () => {
    const run = 'echo x >> "$TMPDIR/log"; [ $(wc -l < "$TMPDIR/log") = 4 ] && echo DONE || echo not DONE';
    const p = withTeam({ steps: [{ run, until: 'self.output == "DONE"' }] }, {}, plain);
    expect((await p.run()).json).toMatchObject({ status: 'failed', reason: expect.stringContaining('after 3 rounds') });
    expect([(await p.pancode(['resume', 'last'])).stdout, logOf(p).length]).toEqual(['DONE\n', 4]);
  });

  test('an isolated loop lands once, and goes on from a failure that it asks about; no round is done twice', async () => {
    const chain = [{ run: 'echo x | tee -a "$TMPDIR/log" >> count' }, { id: 'check', run: '[ $(wc -l < count) = 3 ]' }];
    const loop = { chain, isolate: true, until: 'steps.check.ok', maxRounds: 2 };
    const p = withTeam({ steps: [loop] });
    expect([(await p.run()).code, p.exists('count')]).toEqual([1, false]);
    p.write({ 'team.yaml': { steps: [{ ...loop, until: 'steps.check.exitCode == 0', maxRounds: 3 }] } });
    expect([(await p.pancode(['resume', 'last'])).code, p.read('count'), logOf(p).length]).toEqual([0, 'x\nx\nx\n', 3]);
  });
});

describe('bestOf', () => {
  const claim = 'for n in 1 2 3; do mkdir "$TMPDIR/$n" 2>/dev/null && break; done; echo $n > answer.txt';

  test('the first to pass lands, the others are stopped, and their work is kept', async () => {
    const command = `${claim}; touch "$TMPDIR/wrote$n"; case $n in 2) ${waitFor('wrote1')}; ${waitFor('wrote3')};; 3) sleep 60;; esac; echo $n`;
    const p = withTeam({
      agents: { w: { command } },
      steps: [{ agent: 'w', task: 't', bestOf: 3, verify: 'grep -qv 1 answer.txt' }],
    });
    const { code, json } = await p.run();
    expect([code, json.text, p.read('answer.txt'), json.files]).toEqual([0, '2', '2\n', ['answer.txt']]);
    expect(json.kept.map(({ ref }) => p.git('show', `${ref}:answer.txt`)).sort()).toEqual(['1', '3']);
  });

  test('a judge picks among those that pass', async () => {
    const pick = String.raw`awk -F'"' '/<step id/ {id=$2} /^\+1$/ {bad=1} /^\+3$/ {best=id} END {print "{\"attempt\": " (bad ? 9 : best) "}"}'`;
    const agents = { w: { command: claim }, j: { command: pick } };
    const p = withTeam({
      agents,
      steps: [{ agent: 'w', task: 't', bestOf: 3, judge: 'j', verify: 'grep -qv 1 answer.txt' }],
    });
    expect([(await p.run()).code, p.read('answer.txt')]).toEqual([0, '3\n']);
  });

  test('nothing lands if none passes', async () => {
    const p = withTeam({
      agents: { w: { command: claim } },
      steps: [{ agent: 'w', task: 't', bestOf: 2, verify: 'false' }],
    });
    expect([(await p.run()).json.reason, p.exists('answer.txt')]).toEqual([
      expect.stringContaining('none of 2 attempts'),
      false,
    ]);
  });
});

test('verify shows the agent why, and it goes on in the same worktree', async () => {
  const command = 'if grep -q "want two lines"; then echo second >> f; else echo first > f; fi';
  const verify = '[ $(wc -l < f) = 2 ] || { echo want two $WHAT >&2; false; }';
  const p = withTeam({
    agents: { w: { command } },
    steps: [{ agent: 'w', task: 't', verify, retries: 1, env: { WHAT: 'lines' } }],
  });
  expect([(await p.run()).code, p.read('f')]).toEqual([0, 'first\nsecond\n']);
});

describe('approve', () => {
  const team = {
    agents: {
      planner: { command: 'echo x >> "$TMPDIR/log"; grep -q "use tabs" && echo plan two || echo plan one' },
      echo: { command: 'cat' },
    },
    steps: [
      { id: 'plan', agent: 'planner', task: 'Plan' },
      { id: 'gate', approve: 'Is "{{steps.plan.output}}" good?' },
      { agent: 'echo', task: 'Build' },
    ],
  };

  test('pauses without a terminal; a revision runs the step before again', async () => {
    const p = withTeam(team);
    expect(await p.run()).toMatchObject({ code: 5, json: { status: 'paused', reason: 'gate: Is "plan one" good?' } });
    expect((await p.pancode(['resume', 'last'])).code).toBe(5);
    const revised = await p.pancode(['resume', 'last', '--revise', 'use tabs', '--json']);
    expect(revised).toMatchObject({ code: 5, json: { reason: 'gate: Is "plan two" good?' } });
    const approved = await p.pancode(['resume', 'last', '--approve', '--json']);
    expect([approved.code, logOf(p).length, stepsOf(approved).plan.output]).toEqual([0, 2, 'plan two']);
    expect(approved.json.text).toContain('plan two');
    expect((await p.pancode(['resume', 'last', '--approve'])).code).toBe(2);
    expect(stepsOf(await p.pancode(['resume', 'last', '--json'])).plan.output).toBe('plan two');
  });

  test('a note goes back through a script to each item, and an answer is for the question that was asked', async () => {
    const port = { agent: { command: 'cat; rm -f "$F"' }, env: { F: '{{item}}' }, task: 'Port {{item}}' };
    const steps = (run) => [
      { id: 'port', each: { glob: '*.js' }, ...port },
      { id: 'check', run, stdin: '{{steps.port.output.[1]}}' },
      { approve: 'Good?' },
    ];
    const p = withTeam({ steps: steps('cat') }, { 'a.js': '', 'b.js': '' }, plain);
    await p.run();
    const revised = await p.pancode(['resume', 'last', '--revise', 'use tabs']);
    expect(revised.stdout).toMatch(/<earlier-answer>\nPort b.js\n<.*use tabs/s);
    p.write({ 'team.yaml': { steps: steps('echo other') } });
    const stale = await p.pancode(['resume', 'last', '--approve']);
    expect(stale).toMatchObject({ code: 5, stdout: 'other\n', stderr: expect.stringContaining('asked anew') });
  });

  test('a rejection is exit 6, and one answer opens one gate', async () => {
    const p = withTeam({ steps: [{ approve: 'One?' }, { approve: 'Two?' }, { run: 'touch after' }] }, {}, plain);
    await p.run();
    expect((await p.pancode(['resume', 'last', '--approve'])).code).toBe(5);
    expect([(await p.pancode(['resume', 'last', '--reject'])).code, p.exists('after')]).toEqual([6, false]);
  });
});

test('dispatch, batch and chain take tasks as plain text', async () => {
  const p = withTeam({ steps: [{ run: 'true' }] }, { '.pancode/agents/echo.yaml': { command: 'cat' } });
  expect((await p.pancode(['dispatch', 'echo', '{{a}} $(b)'])).stdout).toBe('{{a}} $(b)\n');
  expect((await p.pancode(['batch', 'echo', 'one', 'echo', 'two'])).stdout).toMatch(
    /echo[\s\S]*one[\s\S]*echo[\s\S]*two/,
  );
  expect((await p.pancode(['chain', 'echo', 'one', 'echo', 'two', '--isolate'])).stdout).toMatch(/^two[\s\S]*one/);
  expect(await p.pancode(['batch', 'echo', 'one', 'echo'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no task'),
  });
});

test('--script answers in place of a model, and says so', async () => {
  const answers = { dev: { text: 'Fixed', write: { 'a.txt': 'new\n' } }, reviewer: 'Fine' };
  const p = withTeam(
    { agents: ['dev', 'reviewer'] },
    { 'script.yaml': { answers }, 'short.yaml': { answers: { dev: 'x' } } },
  );
  const { json, stderr } = await p.run(['Fix', '--script', 'script.yaml']);
  expect([json.text, json.scripted, json.usage.costUsd, p.read('a.txt')]).toEqual(['Fine', true, 0, 'new\n']);
  expect(stderr).toContain('scripted');
  expect((await p.run(['Fix', '--script', 'short.yaml'])).json.reason).toContain('no answer for step reviewer');
});
