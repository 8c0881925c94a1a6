import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, until } from '../support/project.js';
import { expectNoWorktrees, gitState, keptRefs, lines, meet, team, waitFor } from './support.js';

const runs = (p) => readdirSync(p.path('.pancode/runs')).filter((name) => !name.startsWith('.'));

test('apply takes one step, or every step that fits', async () => {
  const p = project({ 'team.yaml': team(['x', 'y', 'z'].map((name) => `echo agent > ${name}; exit 1`)) });
  await p.run();
  const unknown = await p.pancode(['apply', 'last', 'nothing']);
  expect([unknown.code, unknown.stderr]).toEqual([2, expect.stringMatching(/Name one of: .*s1/)]);
  expect(await p.pancode(['apply', 'last', 's0'])).toMatchObject({ code: 0 });
  expect(p.git('status', '--short')).toBe('?? x');
  p.write({ y: 'mine\n' });
  expect(await p.pancode(['apply', 'last'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('conflict in y'),
  });
  expect(p.sh('cat x y z')).toBe('agent\nmine\nagent\n');
});

test('apply takes the work of an isolated run whole, whatever git settings the environment holds', async () => {
  const env = { EDITOR: 'vi', GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'core.editor', GIT_CONFIG_VALUE_0: 'vi' };
  const steps = [
    { id: 'run', run: 'echo 1 > a' },
    { run: 'echo 2 >> a; exit 1', isolate: true },
  ];
  const p = project({ 'team.yaml': { isolate: true, steps } }, { env });
  const { stderr } = await p.run();
  expect(await p.pancode(['apply', 'last'])).toMatchObject({ code: 0 });
  expect(p.read('a')).toBe('1\n2\n');
  p.sh('rm a');
  p.sh(/apply: (pancode .*'')/.exec(stderr)[1]);
  expect(p.read('a')).toBe('1\n');
});

test('apply takes only one attempt of a step, however often it is called', async () => {
  const p = project({ 'team.yaml': team(['mktemp try.XXXXXX; exit 1'], { bestOf: 2 }) });
  await p.run();
  expect(keptRefs(p)).toHaveLength(2);
  for (const _ of [1, 2]) expect(await p.pancode(['apply', 'last'])).toMatchObject({ code: 0 });
  expect(p.git('status', '--short')).toMatch(/^\?\? try\.\w+$/);
});

test('apply rescues what a killed run held: one of its attempts, and work that was waiting to land', async () => {
  const file = team([`mktemp try.XXXXXX; mktemp "$TMPDIR/tried-XXXXXX"; ${waitFor('over')}`, waitFor('writing')]);
  file.steps[0].bestOf = 2;
  file.agents.w1.command += '; touch waited';
  file.steps.push({ needs: [], run: `touch "$TMPDIR/writing"; ${waitFor('over')}` });
  const p = project({ 'team.yaml': file });
  const { child, done } = p.start(['run', 'team.yaml']);
  await until(() => readdirSync(p.tmp).filter((name) => name.startsWith('tried-')).length === 2);
  await until(() => p.read(`.pancode/runs/${runs(p)[0]}/journal.jsonl`).includes('"type":"result"'));
  child.kill('SIGKILL');
  writeFileSync(join(p.tmp, 'over'), '');
  await done;
  expect(await p.pancode(['apply', 'last'])).toMatchObject({ code: 0 });
  expect(p.git('status', '--short')).toMatch(/^\?\? try\.\w+\n\?\? waited$/);
  expect(keptRefs(p)).toHaveLength(3);
});

test("undo takes out a run's edits, in place or landed, keeps the user's, and can itself be undone", async () => {
  const agents = { one: { command: 'sed -i 1s/.*/one/ a; rm b; echo ok' }, two: { command: 'touch c; echo ok' } };
  const steps = [
    { agent: 'one', task: 'Edit.' },
    { agent: 'two', task: 'Edit.', isolate: true },
  ];
  const p = project({ a: lines(9), b: 'b\n', 'team.yaml': { agents, steps } });
  p.sh('sed -i 5s/.*/before/ a');
  expect(await p.run()).toMatchObject({ code: 0 });
  const before = gitState(p);

  p.sh('sed -i 1s/one/mine/ a');
  expect(await p.pancode(['undo', 'last'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/overlap.* in a/) });
  expect(p.sh('ls')).toBe('a\nc\nteam.yaml\n');
  p.sh('sed -i "1s/mine/one/; 9s/.*/after/" a');
  for (const _ of [1, 2]) expect(await p.pancode(['undo', 'last'])).toMatchObject({ code: 0 });
  expect(p.sh('grep -v line a; ls')).toBe('before\nafter\na\nb\nteam.yaml\n');
  expect(await p.pancode(['apply', 'last', keptRefs(p)[0]])).toMatchObject({ code: 0 });
  expect(p.sh('grep -v line a; ls')).toBe('one\nbefore\nafter\na\nc\nteam.yaml\n');
  expect(gitState(p)).toBe(before);
});

test('undo takes out what an agent was writing in place when its run was killed', async () => {
  const script = `echo half > a; touch "$TMPDIR/worked"; ${waitFor('over')}`;
  const p = project({ a: 'a\n', 'team.yaml': team([script], { isolate: false }) });
  const { child, done } = p.start(['run', 'team.yaml']);
  await until(() => existsSync(join(p.tmp, 'worked')));
  child.kill('SIGKILL');
  writeFileSync(join(p.tmp, 'over'), '');
  await done;
  expect(await p.pancode(['undo', 'last'])).toMatchObject({ code: 0 });
  expect([p.read('a'), p.git('show', `${keptRefs(p)[0]}:a`)]).toEqual(['a\n', 'half']);
});

test('a live run is safe from apply, undo and prune', async () => {
  const p = project({ 'team.yaml': team([`touch a; ${meet('agent', 2)}`]) });
  const run = p.run();
  await until(() => existsSync(join(p.tmp, 'met-agent')));
  for (const command of ['apply', 'undo']) {
    expect(await p.pancode([command, 'last'])).toMatchObject({ code: 2, stderr: expect.stringContaining('running') });
  }
  expect(await p.pancode(['prune', '--older-than', '0', '--force'])).toMatchObject({ code: 0 });
  p.sh(meet('user', 2));
  expect([(await run).code, p.exists('a'), runs(p).length]).toEqual([0, true, 1]);
});

test('prune removes what is old, and work that did not land only by force', async () => {
  const p = project({ 'team.yaml': team(['touch a'], { cache: true }), 'bad.yaml': team(['mktemp b.XXX; exit 1']) });
  const prune = async (...args) => (await p.pancode(['prune', ...args])).stdout;
  await p.run();
  await p.pancode(['run', 'bad.yaml']);
  await p.pancode(['apply', 'last']);
  const { json } = await p.pancode(['run', 'bad.yaml', '--json']);
  expect(await prune('--force')).toBe('Removed 0 runs and 0 cache entries.\n');
  expect(await prune('--older-than', '0')).toBe('Removed 2 runs and 1 cache entry.\n');
  expect([runs(p), keptRefs(p)]).toEqual([[json.id], [expect.stringContaining(json.id)]]);
  await prune('--older-than', '0', '--force');
  expect([runs(p), keptRefs(p)]).toEqual([[], []]);
  expect(await p.pancode(['prune', '--older-than', 'soon'])).toMatchObject({ code: 2 });
  expectNoWorktrees(p);
});
