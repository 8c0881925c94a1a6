/** `key`, `after`, `maxFailures`, and what later steps read of items. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ReadyItems } from '../../src/run/items.ts';
import { logOf, waitFor, withTeam } from '../support/teams.js';
import { log, resume } from './support.js';

const task = (id, needs = [], run = 'true') => ({ id, needs, run });
const graph = (tasks, more) => ({
  id: 'build',
  each: tasks,
  key: '{{item.id}}',
  after: 'item.needs',
  env: { ID: '{{item.id}}', RUN: '{{item.run}}' },
  run: `eval "$RUN"; ${log('$ID')}`,
  ...more,
});
const statuses = ({ steps }) => Object.fromEntries(steps.map(({ path, status }) => [path, status]));

describe('after', () => {
  test('an item starts when its own needs have ended, while others still work', async () => {
    const tasks = [task('slow', [], waitFor('done')), task('b', ['a'], 'touch "$TMPDIR/done"; sleep 0.2'), task('a')];
    const p = withTeam({ steps: [graph([...tasks, task('last', ['slow', 'b'])])] });
    expect((await p.run()).code).toBe(0);
    expect([logOf(p)[0], logOf(p).at(-1), logOf(p).length]).toEqual(['a', 'last', 4]);
  });

  test('a failed item holds back only those that need it, and a resume runs just these', async () => {
    const tasks = [task('a', [], 'test -e "$TMPDIR/mended"'), task('b', ['a']), task('c', ['b']), task('d')];
    const p = withTeam({ steps: [graph(tasks)] });
    const { json } = await p.run();
    expect(statuses(json)).toEqual({
      build: 'failed',
      'build[a]': 'failed',
      'build[b]': 'skipped',
      'build[c]': 'skipped',
      'build[d]': 'succeeded',
    });
    expect(json.steps.find(({ path }) => path === 'build[c]').reason).toBe('a failed');
    p.write({ '../tmp/mended': '' });
    expect((await resume(p)).code).toBe(0);
    expect(logOf(p)).toEqual(['d', 'a', 'b', 'c']);
  });

  test('an agent has the files and the answers of the items that it waited for', async () => {
    const command = 'cat > "$ID.prompt"; ls *.prompt > "$ID.saw"; echo "I made $ID"';
    const tasks = [task('a'), task('b', ['a'])];
    const p = withTeam({ steps: [graph(tasks, { run: undefined, agent: { command }, task: 'Work.' })] });
    await p.run();
    expect(p.read('b.saw')).toBe('a.prompt\nb.prompt\n');
    expect(p.read('b.prompt')).toContain('<step id="build[a]">\nI made a\n</step>');
    expect(p.read('a.prompt').trim()).toBe('Work.');
  });

  test.for([
    [[task('a'), task('a')], 'the key `a` is used more than once'],
    [[task('a', ['z']), task('b')], '`a` waits for the unknown key `z`'],
    [[task('a', ['b']), task('b', ['a']), task('c')], 'these wait for each other in a cycle: a -> b -> a'],
    [[task('a', ['a'])], 'these wait for each other in a cycle: a -> a'],
    [[task('a'), task(' ')], '`key` is empty for item 1'],
  ])('a wrong graph fails before any item starts: %#', async ([tasks, reason]) => {
    const p = withTeam({ steps: [graph(tasks)] });
    const { json } = await p.run();
    expect([json.status, json.reason, logOf(p)]).toEqual(['failed', `build: ${reason}`, []]);
  });

  test('numbers are keys too', async () => {
    const p = withTeam({ steps: [graph([task(12, [7]), task(7)])] });
    await p.run();
    expect(logOf(p)).toEqual(['7', '12']);
  });

  test('every item of any graph is let in once, and after all that it needs', () => {
    const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 40 });
    const property = fc.property(graphs, fc.integer({ min: 1, max: 5 }), (edges, window) => {
      const items = edges.map((picks, index) => {
        const needs = index === 0 ? [] : [...new Set(picks.map((pick) => String(pick % index)))];
        return { id: String(index), index, needs };
      });
      const ready = new ReadyItems(items);
      const [running, ended] = [[], []];
      do {
        for (let item = ready.take(); item; item = running.length < window && ready.take()) {
          expect(ended).toEqual(expect.arrayContaining(item.needs));
          running.push(item);
        }
        const [done] = running.splice(0, 1);
        ended.push(done.id);
        ready.ended(done);
      } while (ended.length < items.length);
      expect([new Set(ended).size, ready.take()]).toEqual([items.length, undefined]);
    });
    fc.assert(property, { seed: 16 });
  });
});

test('no item starts once maxFailures have failed, whatever minSuccess says', async () => {
  const each = ['true', 'false', 'false #', 'true #'];
  const step = { each, concurrency: 1, maxFailures: 2, minSuccess: 1, env: { RUN: '{{item}}' }, run: 'eval "$RUN"' };
  const { json } = await withTeam({ steps: [step] }).run();
  expect(json.steps.map(({ status }) => status)).toEqual(['failed', 'succeeded', 'failed', 'failed', 'skipped']);
  expect(json.reason).toBe('run: 2 of 4 failed: false, false #; the rest were not started');
});

describe('later steps', () => {
  const agent = { command: 'touch "$NAME"; echo all tests pass' };

  test('read how each item ended, and not what an agent said of work that failed', async () => {
    const step = { id: 'fix', each: [{ n: 'good' }, { n: 'bad' }], key: '{{item.n}}', env: { NAME: '{{item.n}}' } };
    const p = withTeam({
      steps: [{ ...step, agent, task: 'Fix.', verify: 'test ! -e bad', allowFailure: true }],
      result: '[{{json steps.fix.output}}, {{json steps.fix.items}}, "{{steps.fix.status}} {{steps.fix.cause}}"]',
    });
    const [output, items, status] = JSON.parse((await p.run()).json.text);
    const common = { branch: '', base: '' };
    expect([output, status]).toEqual([['all tests pass', ''], 'failed verify']);
    expect(items).toEqual([
      {
        ...common,
        key: 'good',
        item: { n: 'good' },
        ok: true,
        status: 'succeeded',
        reason: '',
        cause: '',
        output: 'all tests pass',
        files: ['good'],
      },
      {
        ...common,
        key: 'bad',
        item: { n: 'bad' },
        ok: false,
        status: 'failed',
        reason: 'verify failed: exit code 1',
        cause: 'verify',
        output: '',
        files: ['bad'],
      },
    ]);
  });

  test("fan out over a batch's members that failed, also after a resume", async () => {
    const batch = [
      { id: 'lint', run: 'echo unused; exit 3' },
      { id: 'test', run: 'true' },
    ];
    const report = { each: 'steps.checks.items.filter(i, !i.ok)', env: { WHAT: '{{item.key}}: {{item.output}}' } };
    const p = withTeam({
      steps: [{ id: 'checks', batch, minSuccess: 1 }, { approve: 'Go on?' }, { ...report, run: log('$WHAT') }],
    });
    await p.run();
    await resume(p, '--approve');
    expect(logOf(p)).toEqual(['lint: unused']);
  });
});

describe('output: tasks', () => {
  const answer = (...tasks) => ({
    text: { tasks: tasks.map(([id, ...needs]) => ({ id, title: id, task: id, needs })) },
  });

  test.for([
    [answer(['a', 'b'], ['b', 'a']), 'in a cycle: a -> b -> a'],
    [answer(['a'], ['a']), 'the id `a` is used more than once'],
    [answer(['a', 'z']), '`a` waits for the unknown id `z`'],
  ])('a wrong graph goes back to the agent: %#', async ([wrong, told]) => {
    const p = withTeam(
      { steps: [{ agent: 'planner', task: 'Plan.', output: 'tasks' }] },
      { 'script.yaml': { answers: { planner: [wrong, answer(['a'], ['b', 'a'])] } } },
    );
    const { json } = await p.run(['--script', 'script.yaml']);
    expect(json.steps[0].output.tasks.map(({ id }) => id)).toEqual(['a', 'b']);
    expect((await p.pancode(['show', 'last'])).stdout).toContain(told);
  });
});

test('an item may undo what the check of one that it comes after asked for', async () => {
  const each = [
    { id: 'red', needs: [] },
    { id: 'green', needs: ['red'] },
  ];
  const work = { agent: { command: 'echo $ID > state' }, task: 'Work.', verify: 'grep -q $ID state' };
  const p = withTeam({
    steps: [{ each, key: '{{item.id}}', after: 'item.needs', env: { ID: '{{item.id}}' }, ...work }],
  });
  const { code, stderr } = await p.run();
  expect(code, stderr).toBe(0);
});
