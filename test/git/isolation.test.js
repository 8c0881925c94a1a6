import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, until } from '../support/project.js';
import { expectNoWorktrees, gitState, keptRefs, lines, meet, team } from './support.js';

const range = (count) => Array.from({ length: count }, (_, at) => at);
const sameLine = (name) => `${meet(name, 2)}; sed -i "1s/$/ ${name}/" a`;

test('16 agents that edit different parts of the same files all land', async () => {
  const scripts = range(16).map((at) => `${meet(at, 16)}; sed -i "${at * 3 + 1}s/.*/agent ${at}/" a b`);
  const p = project({ a: lines(48), b: lines(48), 'team.yaml': team(scripts, {}, { limits: { concurrency: 16 } }) });
  expect(await p.run()).toMatchObject({ code: 0 });
  for (const file of ['a', 'b']) expect(p.read(file).match(/agent \d+/g)).toEqual(range(16).map((at) => `agent ${at}`));
  expect(keptRefs(p)).toEqual([]);
  expectNoWorktrees(p);
});

test('of two edits to one line, one lands and the other can be applied later', async () => {
  const p = project({ a: lines(3), 'team.yaml': team([sameLine('x'), sameLine('y')]) });
  const { code, stderr } = await p.run();
  const [ref] = keptRefs(p);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/conflict in a\b/)]);
  expect(stderr).toContain(ref);
  const landed = p.read('a');
  expect(landed).toMatch(/^line 1 [xy]\nline 2\nline 3\n$/);

  const refused = await p.pancode(['apply', 'last']);
  expect([refused.code, p.read('a')]).toEqual([1, landed]);
  expect(refused.stderr).toContain(`git show ${ref}`);
  p.git('checkout', 'a');
  p.sh(`${/git diff-tree .*/.exec(refused.stderr)[0]}; grep -q '^line 1 [xy]' a; git checkout a`);
  expect(await p.pancode(['apply', 'last'])).toMatchObject({ code: 0 });
  expect(p.read('a')).toBe(landed.replace(/[xy]/, (name) => (name === 'x' ? 'y' : 'x')));
  expectNoWorktrees(p);
});

test.each([
  ['retry', /^line 1 (x y|y x)\nline 2\n$/],
  ['fixer', /^resolved\nline 2\n$/],
])('onConflict: %s finishes the job', async (onConflict, result) => {
  const file = team([sameLine('x'), sameLine('y')], { onConflict });
  file.agents.fixer = { command: `grep -q '^<<<<<<<' a; printf 'resolved\\nline 2\\n' > a; echo done` };
  const p = project({ a: lines(2), 'team.yaml': file });
  expect(await p.run()).toMatchObject({ code: 0 });
  expect(p.read('a')).toMatch(result);
  expectNoWorktrees(p);
});

test('a resolver that leaves the markers lands nothing', async () => {
  const file = team([sameLine('x'), sameLine('y')], { onConflict: 'idle' });
  file.agents.idle = { command: 'echo done' };
  const p = project({ a: lines(2), 'team.yaml': file });
  expect(await p.run()).toMatchObject({ code: 1 });
  expect(p.read('a')).toMatch(/^line 1 [xy]\nline 2\n$/);
  expect(keptRefs(p)).toHaveLength(1);
});

test("the user's index, stash and edits, those made during the run too, are intact", async () => {
  const seen = '{ git status --short; git diff --name-only HEAD^ pancode/uncommitted; } > "$TMPDIR/seen"';
  const script = `${seen}; ${meet('agent', 2)}; sed -i 20s/.*/agent/ a; echo agent >> new`;
  const p = project({ a: lines(20), b: 'b\n', 'team.yaml': team([script]) });
  p.sh('echo stashed > b; git stash -q; git branch other; sed -i 1s/.*/staged/ a; git add a');
  p.sh('sed -i 5s/.*/unstaged/ a; echo untracked > new');
  const before = gitState(p);
  const run = p.run();
  await until(() => existsSync(join(p.tmp, 'met-agent')));
  p.sh(`sed -i 10s/.*/meanwhile/ a; echo late > late; ${meet('user', 2)}`);
  expect(await run).toMatchObject({ code: 0 });
  expect(gitState(p)).toBe(before);
  expect(p.sh('cat "$TMPDIR/seen"')).toBe('a\nnew\n');
  expect(p.sh('grep -v line a; cat new late')).toBe('staged\nunstaged\nmeanwhile\nagent\nuntracked\nagent\nlate\n');
});

test("an agent's commits, renames, deletions, binaries and modes land as uncommitted edits", async () => {
  const script = `git mv old new; git rm -q gone; git commit -qm one; printf '\\0\\377' > bin; chmod +x tool; ln -s new link`;
  const p = project({ old: lines(9), gone: 'x', tool: 'y', 'team.yaml': team([script]) });
  const before = gitState(p);
  expect(await p.run()).toMatchObject({ code: 0 });
  expect(gitState(p)).toBe(before);
  expect(p.git('status', '--short')).toBe(' D gone\n D old\n M tool\n?? bin\n?? link\n?? new');
  expect([p.sh('od -An -tx1 bin'), statSync(p.path('tool')).mode & 0o100]).toEqual([' 00 ff\n', 0o100]);
});

test.each([
  ['fails', 'exit 1', {}, undefined],
  ['times out', 'sleep 60', { timeout: '2s' }, undefined],
  ['is stopped', 'sleep 60', {}, 'SIGINT'],
])('the work of an agent that %s does not land, and can be applied', async (_, end, step, signal) => {
  const p = project({ 'team.yaml': team([`echo work > a; touch "$TMPDIR/worked"; ${end}`], step) });
  const { child, done } = p.start(['run', 'team.yaml']);
  await until(() => existsSync(join(p.tmp, 'worked')));
  if (signal) child.kill(signal);
  expect((await done).code).not.toBe(0);
  expect(p.exists('a')).toBe(false);
  expect(await p.pancode(['apply', 'last'])).toMatchObject({ code: 0 });
  expect(p.read('a')).toBe('work\n');
  expectNoWorktrees(p);
});

test('work that cannot be put under a ref stays in a worktree, whose path is printed', async () => {
  const p = project({ 'team.yaml': team(['echo work > a; exit 1']) });
  p.git('update-ref', 'refs/pancode', 'HEAD');
  const { code, stderr, json } = await p.run();
  const [{ worktree }] = json.kept;
  expect([code, stderr, p.sh(`cat ${worktree}/a`)]).toEqual([1, expect.stringContaining(worktree), 'work\n']);
});

test('two changes that pass verify alone and fail it together do not both land', async () => {
  const scripts = ['x', 'y'].map((name) => `${meet(name, 2)}; touch ${name}`);
  const p = project({ 'team.yaml': team(scripts, { verify: 'test ! -e x -o ! -e y' }) });
  expect(await p.run()).toMatchObject({ code: 1 });
  expect(p.git('status', '--short')).toMatch(/^\?\? [xy]$/);
  expect(keptRefs(p)).toHaveLength(1);
  expectNoWorktrees(p);
});

test('nothing that verify writes lands or conflicts, and an edit that it made is reported', async () => {
  const scripts = ['x', 'y'].map((name) => `${meet(name, 2)}; touch ${name}`);
  const verify = 'mkdir out; pwd | tee a log out/log; echo out > .gitignore; git init -q fixture';
  const p = project({ a: 'a\n', 'team.yaml': team(scripts, { verify }) });
  const { code, stderr } = await p.run();
  expect([code, p.git('status', '--short')]).toEqual([0, '?? x\n?? y']);
  expect(stderr).toContain('verify changed a, which was undone');
});

test("a file of the user's that a step ignores, or stops ignoring, is not the step's to show or to undo", async () => {
  const command = 'echo notes > .gitignore; mv old new';
  const p = project({
    '.gitignore': '.env\n',
    '.env': 'mine',
    'old/a': 'a',
    'team.yaml': { agents: { w: { command } }, steps: [{ agent: 'w', task: 't' }] },
  });
  p.write({ notes: 'mine too' });
  expect((await p.run()).json.files).toEqual(['.gitignore', 'new/a', 'old/a']);
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect([p.git('status', '--short'), p.read('.env')]).toEqual(['?? notes', 'mine']);
});

test('two runs can share a repository', async () => {
  const edit = (at) => `${meet(at, 8)}; sed -i "${at * 3 + 1}s/.*/agent/" a`;
  const p = project({
    a: lines(24),
    'one.yaml': team([0, 2, 4, 6].map(edit)),
    'two.yaml': team([1, 3, 5, 7].map(edit)),
  });
  const results = await Promise.all(['one.yaml', 'two.yaml'].map((file) => p.pancode(['run', file])));
  expect(results).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(p.read('a').match(/agent/g)).toHaveLength(8);
  expectNoWorktrees(p);
});

test('--branch commits work done from HEAD, and leaves the checkout alone', async () => {
  const p = project({ a: 'a\n', 'team.yaml': team(['echo agent >> a']) });
  p.write({ a: 'dirty\n' });
  expect(await p.run(['--branch', 'work/x'])).toMatchObject({ code: 0 });
  expect([p.git('show', 'work/x:a'), p.read('a')]).toEqual(['a\nagent', 'dirty\n']);
  expect(p.git('log', '--format=%an %P', '-1', 'work/x')).toBe(`Test ${p.git('rev-parse', 'HEAD')}`);
  expect(await p.run(['--branch', 'work/x'])).toMatchObject({ code: 2 });
  expectNoWorktrees(p);
});
