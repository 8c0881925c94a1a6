/** `branch`, `commit` and `--branch`. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { logOf, runFolder, waitFor, withTeam } from '../support/teams.js';
import { HOLD, held, log, release, resume } from './support.js';

const agent = (command, more) => ({ agent: { command }, task: 'Work.', ...more });

/** Each commit that a branch has more than `base`, oldest first, as its subject and its files. */
const commitsOn = (p, branch, base = 'main') =>
  p
    .git('log', '--reverse', '--topo-order', '--format=%x00%s', '--name-only', `${base}..${branch}`)
    .split('\0')
    .slice(1)
    .map((text) => text.trim().split(/\n+/).join(' | '));
const branchesOf = (p) => p.git('branch', '--format=%(refname:short)').split('\n');
const onBranch = (p, ...more) => p.run(['--branch', 'work', ...more]);

describe('--branch', () => {
  const port = (files, more) => ({
    each: files,
    env: { FILE: '{{item}}' },
    ...agent(`${log('$FILE')}; echo new > "$FILE"`),
    verify: 'test ! -e bad || test -e "$TMPDIR/mended"',
    commit: 'Port {{item}}',
    ...more,
  });

  test('has a commit for each item that passed, and a resume adds the mended ones', async () => {
    const p = withTeam({ steps: [{ run: 'touch config' }, port(['a', 'bad', 'c'])] });
    const first = await onBranch(p);
    expect([first.code, first.json.branch, first.json.files]).toEqual([1, 'work', ['a', 'c', 'config']]);
    const [setUp, ...ports] = commitsOn(p, 'work');
    expect([setUp, ports.sort()]).toEqual(['Run team | config', ['Port a | a', 'Port c | c']]);
    const tip = p.git('rev-parse', 'work');

    p.write({ '../tmp/mended': '' });
    const second = await resume(p);
    expect([second.code, second.json.files]).toEqual([0, ['a', 'bad', 'c', 'config']]);
    expect(commitsOn(p, 'work', tip)).toEqual(['Port bad | bad']);
    expect(logOf(p).sort()).toEqual(['a', 'bad', 'bad', 'c']);
    expect(p.git('status', '--short') + p.git('fsck', '--strict', '--no-dangling')).toBe('');
  });

  test('a resume repeats no step whose lines a later one changed, and builds on commits of the user', async () => {
    const steps = [1, 2].map((n) => agent(`${log(n)}; echo ${n} > a`, { commit: `Write ${n}` }));
    const p = withTeam({ steps: [...steps, agent('cat mine > b', { commit: 'Copy' })] });
    await onBranch(p);
    p.sh('git checkout -q work; echo mine > mine; git add mine; git commit -qm Mine');
    expect((await resume(p)).json.reason).toBe('the branch work is checked out; switch to another, and resume');
    p.git('checkout', '-q', 'main');
    expect((await resume(p)).code).toBe(0);
    expect(commitsOn(p, 'work')).toEqual(['Write 1 | a', 'Write 2 | a', 'Mine | mine', 'Copy | b']);
    expect(logOf(p)).toEqual(['1', '2']);
  });

  test('leaves out, and keeps, what a script wrote before it failed', async () => {
    const p = withTeam({ steps: [{ run: 'touch whole' }, { run: 'touch half; exit 1' }] });
    const { json } = await onBranch(p);
    expect([commitsOn(p, 'work'), json.kept[0].files]).toEqual([['Run team | whole'], ['half', 'whole']]);
  });

  test.for([
    ['an item', { each: ['x'], chain: [agent('touch bad'), { run: 'test -e "$TMPDIR/mended"' }] }],
    [
      'a loop',
      {
        chain: [agent('touch bad'), { id: 'ok', run: 'ls "$TMPDIR"' }],
        until: 'self.output.contains("mended")',
        maxRounds: 1,
      },
    ],
    ['a group', { chain: [agent('touch bad')], isolate: false, verify: 'test -e "$TMPDIR/mended"' }],
  ])('leaves out all that had landed of %s that failed, until it passes', async ([, step]) => {
    const p = withTeam({ steps: [{ run: 'touch good' }, step] });
    await onBranch(p);
    expect(commitsOn(p, 'work')).toEqual(['Run team | good']);
    p.write({ '../tmp/mended': '' });
    await resume(p);
    expect(commitsOn(p, 'work')).toEqual(['Run team | good', 'Run team | bad']);
  });

  test('leaves out a change to the lines of work that failed', async () => {
    const run = 'echo $ID >> a; test $ID = good';
    const items = { each: ['bad', 'good'], concurrency: 1, env: { ID: '{{item}}' }, run };
    const p = withTeam({ steps: [{ run: 'touch whole' }, items] });
    const { stderr } = await onBranch(p);
    expect(commitsOn(p, 'work')).toEqual(['Run team | whole']);
    expect(stderr).toContain('a change to a rests on work that failed');
  });

  test("holds no file of the user's that only their uncommitted rules ignore, and its check has their .env", async () => {
    const own = 'echo more >> notes; touch a; git add -A; git commit -qm Own';
    const p = withTeam({
      steps: [{ run: own }, agent('touch b; git add -A; git commit -qm Too', { verify: 'test -s .env' })],
    });
    p.write({ '.gitignore': 'notes\n', notes: 'mine\n', '.env': 'A=1\n' });
    expect((await onBranch(p)).code).toBe(0);
    expect(commitsOn(p, 'work')).toEqual(['Own | a', 'Too | b']);
  });

  test('a commit holds no change that an earlier step left out of its own', async () => {
    const own = 'touch a; git add a; git commit -qm Own; echo 1 > rest';
    const last = agent('echo 2 | tee -a loose >> rest', { commit: 'Last' });
    const p = withTeam({ steps: [agent('echo 1 > loose'), agent(own), last] });
    await onBranch(p);
    expect(commitsOn(p, 'work')).toEqual(['Own | a', 'Run team | loose | rest', 'Last | loose | rest']);
  });

  test('starts from the branch that the run began on, wherever it is resumed', async () => {
    const p = withTeam({ steps: [{ run: 'touch a' }, { approve: 'Good?' }] });
    await onBranch(p);
    p.sh('git checkout -qb mine; git commit -q --allow-empty -m Mine');
    await resume(p, '--approve');
    expect(commitsOn(p, 'work')).toEqual(['Run team | a']);
  });

  test.for([
    ['is rejected', { run: 'true', failIf: 'true' }],
    [
      'is rejected beside a graver end',
      {
        batch: [
          { run: 'true', failIf: 'true' },
          { run: 'true', failIf: '1 / 0 == 1' },
        ],
      },
    ],
    ['waits for approval', { approve: 'Good?' }],
    [
      'fails its closing check',
      { run: 'touch "$TMPDIR/a"' },
      { run: `${waitFor('a')}; touch b`, needs: [], isolate: true },
    ],
  ])('is not made if the run %s', async ([, ...later]) => {
    const p = withTeam({ steps: [{ run: 'touch a', verify: 'test ! -e b' }, ...later] });
    const { code } = await onBranch(p);
    expect([code === 0, branchesOf(p)]).toEqual([false, ['main']]);
  });

  test('keeps the commits that agents and scripts make, with their authors', async () => {
    const own = 'touch a; git add a; git commit -qm "Add a" --author "Agent <agent@example.com>"; touch b';
    const p = withTeam({
      steps: [
        agent(own, { commit: 'The rest', verify: 'true' }),
        agent('touch c'),
        { run: 'git add c; git commit -qm "Add c"' },
        { chain: [agent('touch d', { commit: 'Add d' }), agent('touch e', { commit: 'Add e' })], isolate: true },
      ],
    });
    p.sh('touch staged; git add staged');
    expect((await onBranch(p)).code).toBe(0);
    expect(commitsOn(p, 'work')).toEqual(['Add a | a', 'The rest | b', 'Add c | c', 'Add d | d', 'Add e | e']);
    expect(p.git('log', '--reverse', '--format=%an', 'main..work').split('\n').slice(0, 2)).toEqual(['Agent', 'Test']);
  });

  test('gives the same commits after a kill', async () => {
    const steps = [
      agent('touch a; git add a; git commit -qm "Add a"'),
      agent('touch b', { commit: 'Add b', verify: HOLD }),
      agent('touch c; echo "Add c"', { commit: '{{self.output}}' }),
    ];
    const p = withTeam({ steps });
    const { child, done } = p.start(['run', 'team.yaml', '--branch', 'work']);
    await held(p);
    child.kill('SIGKILL');
    await done;
    release(p);
    expect((await resume(p)).code).toBe(0);
    expect(commitsOn(p, 'work')).toEqual(['Add a | a', 'Add b | b', 'Add c | c']);
  });

  test('any text in a key or a message stays text', async () => {
    const text = '--amend $(touch x) `y` ü\n\n# not a comment\npancode 1 2 3';
    const p = withTeam({ steps: [{ each: [text], key: '{{item}}', run: 'touch a', commit: '{{item}}' }] });
    await onBranch(p);
    expect(p.git('log', '-1', '--format=%B', 'work')).toBe(text);
  });
});

test('apply leaves out work that failed its verify, and says how to take it', async () => {
  const batch = [agent('touch bad', { id: 'bad', verify: 'false' }), agent('touch half; exit 1', { id: 'half' })];
  const p = withTeam({ steps: [{ batch }] });
  const { id } = (await p.run()).json;
  const { code, stderr } = await p.pancode(['apply', 'last']);
  expect([code, p.git('status', '--short')]).toEqual([0, '?? half']);
  expect(stderr).toContain(
    `batch/bad is left out, since it failed its verify. To take it: pancode apply ${id} batch/bad`,
  );
  await p.pancode(['apply', 'last', 'batch/bad']);
  expect(p.exists('bad')).toBe(true);
});

test('the summary says what was done to each file', async () => {
  const p = withTeam({ steps: [agent('touch new; echo x > old; rm gone')] }, { old: '', gone: 'gone' });
  expect((await p.run()).stderr).toMatch(/deleted gone\n +added {3}new\n +changed old\n/);
});

test('with no branch, a step with commit lands uncommitted', async () => {
  const p = withTeam({ steps: [agent('touch a', { commit: 'Add a' })] });
  await p.run();
  expect([p.git('status', '--short'), p.git('rev-list', '--count', '--all')]).toEqual(['?? a', '1']);
});

describe('a step with branch', () => {
  const issue = (id, ...needs) => ({ id, needs });
  const backlog = (issues, command = '', more = {}) => ({
    id: 'fix',
    each: issues,
    key: '{{item.id}}',
    after: 'item.needs',
    branch: 'fix/{{item.id}}',
    commit: 'Fix {{item.id}}',
    env: { ID: '{{item.id}}' },
    ...agent(`${log('$ID')}; ls > "$ID"; ${command}`),
    ...more,
  });
  const RESULT = '{{#each steps.fix.items}}{{status}} {{branch}} on {{base}}\n{{/each}}';

  test("makes each item a branch from HEAD or from those it needs, without the user's work", async () => {
    const issues = [issue('a'), issue('b'), issue('c', 'a'), issue('d', 'b', 'c')];
    const p = withTeam({ steps: [backlog(issues, '', { verify: 'test -s "$ID"' })], result: RESULT }, { old: 'old\n' });
    p.sh('echo mine > old; touch staged untracked; git add staged');
    const before = p.git('status', '--short');
    const { json, stderr } = await p.run();
    expect(json.text.trim().split('\n'), stderr).toEqual([
      'succeeded fix/a on main',
      'succeeded fix/b on main',
      'succeeded fix/c on fix/a',
      'succeeded fix/d on fix/b',
    ]);
    expect(commitsOn(p, 'fix/c')).toEqual(['Fix a | a', 'Fix c | c']);
    expect(p.git('show', 'fix/d:d').split('\n')).toEqual(['a', 'b', 'c', 'd', 'old', 'team.yaml']);
    expect(p.git('rev-parse', 'fix/d^^@')).toBe(p.git('rev-parse', 'fix/b', 'fix/c'));
    expect([p.git('show', 'fix/d:old'), p.git('status', '--short'), json.files]).toEqual(['old', before, []]);
  });

  test.for(['here', 'in a new clone'])('a second run %s spends only on what has no branch', async (where) => {
    const failing = '[ "$ID" != b ] || test -e "$TMPDIR/mended"';
    const p = withTeam({ steps: [backlog([issue('a'), issue('b', 'a')], failing)], result: RESULT });
    await p.run();
    expect(branchesOf(p)).toEqual(['fix/a', 'main']);
    p.write({ '../tmp/mended': '' });
    p.sh('git clone -q . ../clone');
    const { code, json } = await p.run([], { cwd: where === 'here' ? '.' : '../clone' });
    expect([code, json.text]).toEqual([0, 'skipped fix/a on main\nsucceeded fix/b on fix/a\n']);
    expect(logOf(p)).toEqual(['a', 'b', 'b']);
  });

  test.for([
    ['taken', 'the branch "fix/taken" exists already'],
    ['taken/more', 'the branch "fix/taken" exists already, so git cannot make "fix/taken/more"'],
    ['a b', '"fix/a b" is not a name that git allows for a branch'],
    ['a..b', '"fix/a..b" is not a name that git allows for a branch'],
  ])('the name %s is refused before the item spends', async ([id, reason]) => {
    const p = withTeam({ steps: [backlog([issue(id), issue('free')])] });
    p.git('branch', 'fix/taken');
    const { code, json } = await p.run();
    expect([code, json.reason, logOf(p)]).toEqual([1, `fix: ${id}: ${reason}`, ['free']]);
    expect(branchesOf(p)).toEqual(['fix/free', 'fix/taken', 'main']);
  });

  test('a name that is taken does not hold back the later steps, if failure is allowed', async () => {
    const p = withTeam({ steps: [backlog([issue('taken')], '', { allowFailure: true }), { run: log('later') }] });
    p.git('branch', 'fix/taken');
    expect([(await p.run()).code, logOf(p)]).toEqual([0, ['later']]);
  });

  test.for([
    ['task', ['Other', '-i', 'to=1']],
    ['input', ['Bump', '-i', 'to=2']],
  ])("an earlier run's branch does not count for another %s", async ([, args]) => {
    const step = backlog([issue('a')], '', { task: '{{task}} to {{inputs.to}}' });
    const p = withTeam({ inputs: { to: {} }, steps: [step] });
    await p.run(['Bump', '-i', 'to=1']);
    const { code, json } = await p.run(args);
    expect([code, logOf(p)]).toEqual([1, ['a']]);
    expect(json.reason).toContain('from a run with another task or other inputs');
  });

  test("a step that is no item is refused an earlier run's branch", async () => {
    const p = withTeam({ steps: [{ run: 'touch a', branch: 'work' }] });
    await p.run();
    const { code, json } = await p.run();
    expect([code, json.reason]).toEqual([3, 'run: the branch "work" exists already']);
  });

  test('items start from the branch of the run, though the user has moved to another', async () => {
    const p = withTeam({ steps: [backlog([issue('a'), issue('b')], HOLD, { concurrency: 1 })], result: RESULT });
    const running = p.run();
    await held(p);
    p.sh('git checkout -qb mine; git commit -q --allow-empty -m Mine');
    release(p);
    expect((await running).json.text).toBe('succeeded fix/a on main\nsucceeded fix/b on main\n');
    expect(commitsOn(p, 'fix/b')).toEqual(['Fix b | b']);
  });

  test('two items cannot have one name', async () => {
    const p = withTeam({ steps: [backlog([issue('a'), issue('b')], '', { branch: '{{item.needs.length}}' })] });
    const { json } = await p.run();
    expect([json.reason, logOf(p)]).toEqual(['fix: b: fix[a] has the branch "0", so this cannot have "0"', ['a']]);
  });

  test('an item fails before it spends if the branches that it needs conflict', async () => {
    const p = withTeam({ steps: [backlog([issue('a'), issue('b'), issue('c', 'a', 'b')], 'echo $ID > same')] });
    const { json } = await p.run();
    expect(json.reason).toBe('fix: c: it is to start from fix/a and fix/b, which conflict in same');
    expect(logOf(p).sort()).toEqual(['a', 'b']);
  });

  test('an item that changes nothing has no branch, and passes on those below it', async () => {
    const issues = [issue('a'), issue('b', 'a'), issue('c', 'b')];
    const p = withTeam({ steps: [backlog(issues, '[ "$ID" != b ] || rm b')], result: RESULT });
    const { json } = await p.run();
    expect(json.text).toBe('succeeded fix/a on main\nsucceeded  on fix/a\nsucceeded fix/c on fix/a\n');
  });

  test('a revised item has the revision of the one that it is stacked on', async () => {
    const p = withTeam({
      steps: [backlog([issue('a'), issue('b', 'a')], 'cat a >> "$ID.seen"'), { approve: 'Good?' }],
    });
    await p.run();
    await resume(p, '--revise', 'More.');
    expect(commitsOn(p, 'fix/a')).toHaveLength(2);
    expect(commitsOn(p, 'fix/a', 'fix/b')).toEqual([]);
  });

  test('a script is not run again if the runner dies just after making its branch', async () => {
    const p = withTeam({ steps: [{ run: 'echo line >> a', branch: 'work' }] });
    await p.run();
    const journal = join(runFolder(p), 'journal.jsonl');
    const lines = readFileSync(journal, 'utf8').split(/^/m);
    writeFileSync(journal, lines.slice(0, lines.findIndex((line) => JSON.parse(line).type === 'commits') + 1).join(''));
    expect([(await resume(p)).code, p.git('show', 'work:a')]).toEqual([0, 'line']);
  });

  test('rejected work is kept, and makes no branch', async () => {
    const p = withTeam({ steps: [agent('touch a', { branch: 'work', failIf: 'true' })] });
    const { code, json } = await p.run();
    expect([code, branchesOf(p), json.kept[0].files]).toEqual([6, ['main'], ['a']]);
  });

  test('a revision adds a commit, and its check is not asked of the checkout', async () => {
    const step = agent('echo line >> a', { branch: 'work', commit: 'Add a line', verify: 'test -e a' });
    const p = withTeam({ steps: [step, { approve: 'Good?' }] });
    await p.run();
    await resume(p, '--revise', 'More.');
    const { code, json } = await resume(p, '--approve');
    expect([code, json.steps[0].branch, p.git('show', 'work:a')]).toEqual([0, 'work', 'line\nline']);
    expect(commitsOn(p, 'work')).toEqual(['Add a line | a', 'Add a line | a']);
  });
});
