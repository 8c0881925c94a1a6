import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { project, until } from '../support/project.js';
import { logOf, runFolder, waitFor, withModel, withTeam } from '../support/teams.js';

const resume = (p, ...args) => p.pancode(['resume', 'last', ...args, '--json']);
/** Logs its task's first line, and writes it to a file named for its first word. */
const scribe = {
  command:
    'read -r name rest || true; echo "$name" >> "$TMPDIR/log"; echo "$name $rest" > "$name.txt"; echo "$name $rest"',
};

describe('after one prompt of ten is edited', () => {
  const team = (edited) => ({
    agents: { scribe },
    steps: [...'abcdefghij'].map((id) => ({
      id,
      agent: 'scribe',
      task: `${id} ${id === edited ? 'new' : 'old'}`,
      ...('af'.includes(id) && { needs: [] }),
    })),
  });
  const since = (p, count) => logOf(p).slice(count).sort().join('');

  test('resume runs only that step and what depends on it', async () => {
    const p = withTeam(team());
    await p.run();
    p.write({ 'team.yaml': { ...team('c'), defaults: { timeout: '1h' } } });
    expect([(await resume(p)).code, since(p, 10), p.read('c.txt')]).toEqual([0, 'cde', 'c new\n']);
    expect([(await resume(p)).code, since(p, 13)]).toEqual([0, '']);
  });

  test('so does --cache, and an unchanged run gives the same files with no dispatch', async () => {
    const p = withTeam(team());
    const first = await p.run(['--cache']);
    const files = p.sh('cat *.txt; rm *.txt');
    const second = await p.run(['--cache']);
    expect([second.json.text, since(p, 10), p.sh('cat *.txt; rm *.txt')]).toEqual([first.json.text, '', files]);
    p.write({ 'team.yaml': team('c') });
    await p.run(['--cache']);
    expect([since(p, 10), p.sh('cat *.txt; rm *.txt')]).toEqual(['cde', files.replace('c old', 'c new')]);
    p.write({ 'other.md': 'the tree has changed' });
    await p.run(['--cache']);
    expect(since(p, 13)).toBe('abcdefghij');
  });
});

test('a step runs again if its index or any of its needs has changed, and not for an input that it does not read', async () => {
  const team = (edited) => ({
    inputs: { other: { default: String(edited) } },
    steps: [
      { id: 'early', run: 'echo early', if: String(!edited) },
      { id: 'late', needs: [], run: 'sleep 0.1; echo late >> "$TMPDIR/log"' },
      { id: 'both', run: 'cat', stdin: '{{steps.early.output}}' },
      { id: 'list', needs: [], each: edited ? ['b', 'a'] : ['a'], run: 'cat', stdin: '{{index}}{{item}}' },
    ],
    result: '[{{steps.both.output}}] {{steps.list.output}}',
  });
  const p = withTeam(team(false), {}, { git: false });
  await p.run();
  p.write({ 'team.yaml': team(true) });
  expect([(await resume(p)).json.text, logOf(p)]).toEqual(['[] ["0b","1a"]', ['late']]);
});

test('a cached item is not reused after other work by the items that took their turn before it', async () => {
  const team = (first) => ({
    steps: [{ each: [first, 'z'], concurrency: 1, env: { F: '{{item}}' }, run: 'touch $F.txt; echo *.txt' }],
  });
  const p = withTeam(team('a'));
  await p.run(['--cache']);
  p.git('clean', '-fq');
  p.write({ 'team.yaml': team('b') });
  expect((await p.run(['--cache'])).json.steps[0].output).toEqual(['b.txt', 'b.txt z.txt']);
});

test('a failed fan-out goes on with its failed items, and its list stays as it was', async () => {
  const run = 'echo $F >> "$TMPDIR/log"; [ -s $F ]';
  const p = withTeam({ steps: [{ each: { glob: '*.in' }, run, env: { F: '{{item}}' } }] }, { 'a.in': 'a', 'b.in': '' });
  expect((await p.run()).code).toBe(1);
  p.write({ 'b.in': 'b', 'c.in': 'c' });
  expect([(await resume(p)).code, logOf(p).sort()]).toEqual([0, ['a.in', 'b.in', 'b.in']]);
});

describe.each([
  ['in place', {}, {}],
  ['in a worktree', {}, { isolate: true }],
  ['in an isolated run', { isolate: true }, {}],
])('work done %s before a pause', (_, top, step) => {
  const steps = [
    { agent: 'scribe', task: 'one x', ...step },
    { run: 'echo script > two.txt' },
    { approve: 'Go?' },
    { run: 'cat one.txt two.txt' },
  ];
  const paused = async () => {
    const p = withTeam({ agents: { scribe }, ...top, steps });
    expect((await p.run()).code).toBe(5);
    return p;
  };

  test('is landed again after a stash', async () => {
    const p = await paused();
    p.sh('git stash -uq');
    expect([(await resume(p, '--approve')).json.text, logOf(p), p.read('one.txt')]).toEqual([
      'one x\nscript',
      ['one'],
      'one x\n',
    ]);
  });

  test('reaches a fresh clone that holds only the run folder', async () => {
    const p = await paused();
    const clone = project({}, { git: false });
    clone.sh(`git clone -q --no-local "${p.dir}" .`);
    cpSync(p.path('.pancode'), clone.path('.pancode'), { recursive: true });
    expect([(await resume(clone, '--approve')).json.text, logOf(clone)]).toEqual(['one x\nscript', []]);
    expect(clone.git('status', '--porcelain')).toBe('?? one.txt\n?? two.txt');
  });
});

test('work that was kept is no longer offered once its step has succeeded', async () => {
  const p = withTeam({ agents: { scribe }, steps: [{ agent: 'scribe', task: 'one x', verify: 'test -e ready' }] });
  expect((await p.run()).json.kept).toHaveLength(1);
  p.write({ ready: '' });
  expect((await resume(p)).json).not.toHaveProperty('kept');
});

test('changes that were edited over are refused, unless taken as they are', async () => {
  const p = withTeam({
    agents: { scribe },
    steps: [{ agent: 'scribe', task: 'one x' }, { approve: 'Go?' }, { run: 'cat one.txt' }],
  });
  await p.run();
  p.write({ 'one.txt': 'mine\n' });
  expect(await resume(p, '--approve')).toMatchObject({
    code: 3,
    json: { reason: expect.stringMatching(/one\.txt.*--as-is/) },
  });
  expect((await resume(p, '--approve', '--as-is')).json.text).toBe('mine');
});

test('two resumes of one run cannot both go', async () => {
  const p = withTeam(
    { steps: [{ approve: 'Go?' }, { run: `echo x >> "$TMPDIR/log"; ${waitFor('go')}` }] },
    {},
    { git: false },
  );
  await p.run();
  const both = [resume(p, '--approve'), resume(p, '--approve')];
  expect((await Promise.race(both)).code).toBe(2);
  writeFileSync(join(p.tmp, 'go'), '');
  expect([(await Promise.all(both)).map(({ code }) => code).sort(), logOf(p).length]).toEqual([[0, 2], 1]);
});

test('a torn last line is forgiven, and other damage is reported', async () => {
  const p = withTeam({ steps: [{ run: 'true' }, { approve: 'Go?' }] }, {}, { git: false });
  await p.run();
  const journal = join(runFolder(p), 'journal.jsonl');
  appendFileSync(journal, '{"seq":99,"ty');
  expect((await resume(p, '--approve')).code).toBe(0);
  writeFileSync(journal, readFileSync(journal, 'utf8').replace('"step.start"', '"step.start'));
  expect(await resume(p)).toMatchObject({ code: 2, stderr: expect.stringMatching(/line 3|:3/) });
});

test('a request in flight at a crash counts as spent', async () => {
  const p = await withModel({ agents: ['scout'] }, ({ closed }) =>
    p.server.requests.length === 1 ? closed.then(() => ({ status: 500 })) : 'done',
  );
  const { child, done } = p.start(['run', 'team.yaml', 'Look']);
  await until(() => p.server.requests.length);
  child.kill('SIGKILL');
  await done;
  const { json } = await resume(p);
  expect(json.status).toBe('succeeded');
  expect(json.usage.costUsd).toBeGreaterThan((p.server.requests[0].cap * 10) / 1e6);
});

test('a journal that cannot be written gives a clear error, and the work is kept', async () => {
  const agents = { w: { command: 'echo work > w.txt; head -c 6000 /dev/zero | tr "\\0" x' } };
  const p = withTeam({ agents, steps: [{ agent: 'w', task: 't', isolate: true }, { run: 'cat w.txt' }] });
  // No file may pass 4 kB, which fails a write just as a full disk does.
  const output = p.sh('trap "" XFSZ; ulimit -f 4; pancode run team.yaml 2>&1 || echo "exit $?"');
  expect(output).toMatch(/cannot write .*\.pancode\/runs[\s\S]*exit 1/);
  expect(output).not.toMatch(/\n\s+at /);
  expect(p.git('show', `${p.git('for-each-ref', '--format=%(refname)', 'refs/pancode')}:w.txt`)).toBe('work');
  expect((await resume(p)).json.text).toBe('work');
});

test('an answer that an expression could not read is asked for again', async () => {
  const command = `[ -e "$TMPDIR/asked" ] && echo '{"n": 1}' || echo '{}'; touch "$TMPDIR/asked"`;
  const output = { type: 'object', properties: { n: { type: 'integer' } } };
  const p = withTeam({
    steps: [{ agent: { command, readonly: true }, task: 'Count.', output, failIf: 'self.output.n > 5' }],
  });
  expect((await p.run()).json.reason).toContain('cannot evaluate');
  expect((await p.pancode(['resume', 'last'])).code).toBe(0);
});
