/** `finally`, and what steps read of `run`. */
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { logOf, withModel, withTeam } from '../support/teams.js';
import { HOLD, held, interrupt, log, release, resume } from './support.js';

const agent = (command, more) => ({ agent: { command }, task: 'Work.', ...more });
const NOTIFY = { id: 'notify', run: log('$END'), env: { END: '{{run.status}} {{run.cause}} {{run.cost}}' } };
const withFinally = (steps, more) => withTeam({ steps, finally: [NOTIFY], ...more });

describe('finally', () => {
  test.for([
    [[{ run: 'true' }], {}, 0, 'succeeded  0'],
    [[{ run: 'false' }], {}, 1, 'failed job 0'],
    [[{ run: 'false' }], { isolate: true }, 1, 'failed job 0'],
    [[{ run: 'true', failIf: 'true' }], {}, 6, 'rejected fail-if 0'],
    [[{ run: 'sleep 60' }], { budget: { time: '100ms' } }, 4, 'over-budget budget 0'],
    [[{ run: 'true', if: '1 / 0 == 1' }], {}, 1, 'failed expression 0'],
    [[{ run: 'true' }], { mode: 'review' }, 0, 'succeeded  0'],
  ])('is told how the run ended, and leaves it so: %#', async ([steps, more, code, told]) => {
    const p = withFinally(steps, more);
    expect([(await p.run()).code, logOf(p)]).toEqual([code, [told]]);
  });

  test('runs at a pause, and again when the run ends', async () => {
    const p = withFinally([{ approve: 'Go on?' }]);
    await p.run();
    await resume(p, '--approve');
    expect(logOf(p)).toEqual(['paused approval 0', 'succeeded  0']);
  });

  test('runs after Ctrl-C', async () => {
    const p = withFinally([{ run: HOLD }]);
    await interrupt(p, 'SIGINT');
    expect(logOf(p)).toEqual(['stopped stopped 0']);
  });

  test('runs when the checkout has been moved to another branch', async () => {
    const p = withFinally([agent(`touch a; ${HOLD}`)]);
    const done = p.run();
    await held(p);
    p.git('checkout', '-qb', 'other');
    release(p);
    await done;
    expect(logOf(p)).toEqual(['failed moved ']);
  });

  test('fails a run that had succeeded, and hides no earlier failure', async () => {
    const reasons = [];
    for (const run of ['true', 'exit 7']) {
      const p = withTeam({ steps: [{ id: 'work', run }], finally: [{ id: 'notify', run: 'exit 9' }] });
      reasons.push((await p.run()).json.reason);
    }
    expect(reasons).toEqual(['notify: exit code 9', 'work: exit code 7']);
  });

  test('reads the steps of a run on a branch, which is there by then, and leaves the result as it is', async () => {
    const p = withTeam({
      steps: [
        { id: 'a', run: 'touch a; echo made' },
        { id: 'b', run: 'false' },
        { id: 'c', run: 'true' },
      ],
      result: '{{steps.a.output}}',
      finally: [
        { env: { SAW: '{{steps.b.status}}, {{steps.c.reason}}' }, run: log('$SAW, $(git ls-tree --name-only work a)') },
      ],
    });
    const { json } = await p.run(['--branch', 'work']);
    expect([json.text, logOf(p)]).toEqual(['made', ['failed, b failed, a']]);
  });

  test('of a sub-team runs when that team ends', async () => {
    const p = withTeam(
      { steps: [{ team: './inner.yaml', allowFailure: true }, { run: log('later') }] },
      { 'inner.yaml': { steps: [{ run: 'false' }], finally: [NOTIFY] } },
    );
    expect([(await p.run()).code, logOf(p)]).toEqual([0, ['failed job 0', 'later']]);
  });
});

describe('run.diff', () => {
  const show = { stdin: '{{run.diff}}', run: `${log('$(grep "^+[a-z]" | xargs)')}` };
  const loop = {
    until: 'run.diff.contains("+2")',
    env: { N: '{{round}}' },
    chain: [agent('echo round$N > r$N; echo $N > n'), show],
  };

  test.for([[[]], [['--isolate']], [['--branch', 'work']]])(
    "is all changes so far, and not the user's: %j",
    async ([flags]) => {
      const p = withTeam({ steps: [agent('echo first > a'), { ...loop, isolate: true }] }, { old: '' });
      p.write({ old: 'mine\n' });
      expect((await p.run(flags)).code).toBe(0);
      expect(logOf(p)).toEqual(['+first +round1', '+first +round1 +round2']);
    },
  );
});

test('artifacts are written by every step, outlast a kill, and are kept with the run', async () => {
  const p = withTeam({
    steps: [
      agent('echo plan > "$PANCODE_ARTIFACTS/plan"'),
      { agent: { command: 'echo notes > "$PANCODE_ARTIFACTS/notes"', readonly: true }, task: 'Look.' },
      { run: HOLD },
      { approve: 'Go on?' },
      { env: { FOLDER: '{{run.artifacts}}' }, run: 'cd "$FOLDER"; cat plan notes | tee both', verify: 'true' },
    ],
  });
  await interrupt(p);
  await resume(p);
  const { json } = await resume(p, '--approve');
  expect([json.text, json.files]).toEqual(['plan\nnotes', []]);
  expect(readdirSync(p.path(`.pancode/runs/${json.id}/artifacts`)).sort()).toEqual(['both', 'notes', 'plan']);
  expect(readdirSync(p.tmp).filter((name) => name.includes('artifacts'))).toEqual([]);
});

test("the built-in agent's file tools reach the artifacts, and nothing beside them", async () => {
  const model = ({ prompt, results }) => {
    const paths = [`${prompt.trim()}/notes.md`, `${prompt.trim()}/../beside`];
    return results.length
      ? 'Done.'
      : { calls: paths.map((path) => ({ name: 'write', input: { path, content: 'x' } })) };
  };
  const p = await withModel({ steps: [{ agent: 'dev', task: '{{run.artifacts}}' }] }, model);
  const { json } = await p.run();
  expect([p.read(`.pancode/runs/${json.id}/artifacts/notes.md`), readdirSync(p.tmp)]).toEqual(['x', []]);
});

test.for([
  [{ steps: [{ run: 'true', env: { A: '{{run.status}}' } }] }, '`run.status` is only set in `finally`'],
  [
    { steps: [{ run: 'true', if: 'steps.notify.ok' }], finally: [NOTIFY] },
    '`notify` is in `finally`, so it has not run yet',
  ],
  [{ steps: [{ run: 'true' }], finally: [{ ask: 'Why?' }] }, '`finally` cannot wait for a person, as `ask` would'],
  [{ steps: [{ run: 'true' }], finally: [{ run: 'true', if: 'run.status == "faild"' }] }, 'did you mean `failed`?'],
  [{ steps: [{ run: 'echo {{run.id}}' }] }, 'add `env: { ID: "{{run.id}}" }`'],
  [{ steps: [{ run: 'true', each: [1], after: '[]' }] }, '`after` has no effect without `key`'],
  [{ steps: [{ run: 'true', each: [{ id: 1 }], key: '{{item.di}}' }] }, '`item` has no `di`'],
  [{ steps: [{ run: 'true', each: [1], branch: 'one' }] }, 'each item needs a branch of its own'],
  [{ steps: [{ branch: 'a', chain: [{ run: 'true', branch: 'b' }] }] }, '`run` is inside this step'],
  [{ steps: [{ run: 'true', commit: 'x', isolate: false }] }, '`isolate` cannot be false'],
  [{ steps: [{ run: 'true', publish: false }] }, '`publish` has no effect without `output: findings`'],
  [
    { steps: [{ id: 'a', run: 'true' }], result: '{{steps.a.items}}' },
    'only a step with `each` or `batch` has `items`',
  ],
  [{ steps: [{ approve: 'Good?', revise: 'dev' }, { agent: 'dev' }] }, 'this step does not follow `dev`'],
  [
    {
      steps: [
        { id: 'a', run: 'true' },
        { approve: 'Good?', revise: 'a' },
      ],
    },
    '`a` has no agent to read a revision',
  ],
  [
    {
      steps: [
        { ask: 'Which?', choices: ['a', 'b'] },
        { run: 'true', if: 'steps.ask.output == "c"' },
      ],
    },
    'is never "c"',
  ],
])('a mistake is caught before the run: %#', async ([team, message]) => {
  const { code, stderr } = await withTeam(team).pancode(['validate', 'team.yaml']);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
