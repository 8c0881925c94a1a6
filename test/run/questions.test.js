/** `ask`, and what an `approve` shows and revises. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { CLI, REPO } from '../support/project.js';
import { logOf, withTeam } from '../support/teams.js';
import { terminal } from '../support/terminal.js';
import { log, resume } from './support.js';

const agent = (command, more) => ({ agent: { command }, task: 'Work.', ...more });

/** Runs the team through the library, and gives all that a person was asked. */
function asked(p, answer) {
  const program = `
    const { loadTeam } = await import(${JSON.stringify(pathToFileURL(join(REPO, 'dist/index.mjs')))});
    const asked = [];
    const onApprove = (question) => (asked.push(question), { decision: 'approve' });
    const onAsk = (question) => (asked.push(question), ${JSON.stringify(answer)});
    const { text } = await (await loadTeam('team.yaml')).run(undefined, { onApprove, onAsk });
    console.log(JSON.stringify({ text, asked }));`;
  const options = { cwd: p.dir, env: p.env, encoding: 'utf8' };
  const { stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', program], options);
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

describe('ask', () => {
  const steps = [
    { id: 'name', ask: 'What is it to be called?' },
    { id: 'store', ask: 'Where is {{steps.name.output}} kept?', choices: ['SQLite', 'files'] },
  ];
  const team = { steps, result: '{{steps.name.output}} in {{steps.store.output}}' };

  test('pauses until resume gives an answer that fits, and asks nothing twice', async () => {
    const p = withTeam(team);
    expect((await p.run()).json.reason).toBe('name: What is it to be called?');
    expect((await p.pancode(['resume', 'last', '--approve'])).stderr).toContain('give it with --answer');
    const second = await resume(p, '--answer', '{{x}} $y');
    expect([second.code, second.json.reason]).toEqual([5, 'store: Where is {{x}} $y kept? (SQLite, files)']);
    const wrong = await resume(p, '--answer', 'Oracle');
    expect([wrong.code, wrong.stderr]).toEqual([5, expect.stringContaining('"Oracle" is not one of the choices')]);
    expect((await resume(p, '--answer', ' sqlite')).json.text).toBe('{{x}} $y in SQLite');

    await p.pancode(['export', 'last', '-o', 'team.test.yaml']);
    expect(p.read('team.test.yaml')).toContain('answer: SQLite');
    expect((await p.pancode(['test'])).code).toBe(0);
  });

  test.runIf(process.platform === 'linux')('is answered at a terminal, in several lines or by a number', async () => {
    const p = withTeam(team);
    const shell = terminal(p);
    await shell.type(`node ${CLI} run team.yaml --quiet > "$TMPDIR/log"; echo "exit=$?"\n`, /empty line/);
    await shell.type('\rone\rtwo\r\r', /2\) files/);
    await shell.type('7\r', /Your choice/);
    await shell.type('2\r', /exit=0/);
    expect(logOf(p)).toEqual(['one', 'two in files']);
  });

  test('is answered through the library', () => {
    expect(asked(withTeam(team), 'files')).toEqual({
      text: 'files in files',
      asked: [
        { path: 'name', message: 'What is it to be called?' },
        { path: 'store', message: 'Where is files kept?', choices: ['SQLite', 'files'] },
      ],
    });
  });
});

describe('an approve', () => {
  test('shows every change since the last one, its files first', () => {
    const steps = [
      agent('touch early'),
      { approve: 'First?' },
      agent('echo new > added; echo new > changed'),
      agent('rm gone; echo newer > added'),
      { run: 'echo all pass' },
      { approve: 'Second?' },
    ];
    const { subject } = asked(withTeam({ steps }, { changed: 'old\n', gone: 'gone\n' })).asked[1];
    expect(subject.split('\n\n').slice(0, 2)).toEqual(['added   added\nchanged changed\ndeleted gone', 'all pass']);
    expect(subject.match(/^[-+]\w+$/gm)).toEqual(['+newer', '-old', '+new', '-gone']);
  });

  test('shows the branch of each item', () => {
    const items = { each: ['a', 'b'], branch: 'do/{{item}}', env: { ID: '{{item}}' }, run: 'echo new > $ID' };
    const [{ subject }] = asked(withTeam({ steps: [items, { approve: 'Push?' }] })).asked;
    expect(subject.split('\n').slice(0, 2).sort()).toEqual(['On the branch do/a: a', 'On the branch do/b: b']);
    expect(subject.match(/^\+new$/gm)).toHaveLength(2);
  });

  test('shows tasks as a graph', () => {
    const task = (id, ...needs) => ({ id, title: `Title ${id}`, task: `Do ${id}.`, needs });
    const tasks = [task('c', 'a', 'b'), task('a'), { ...task('b', 'a'), files: ['b.js'] }];
    const p = withTeam(
      { steps: [{ run: 'cat plan', output: 'tasks' }, { approve: 'Build?' }] },
      { plan: JSON.stringify({ tasks }) },
    );
    expect(asked(p).asked[0].subject.split('\n')).toEqual([
      '3 tasks',
      'a: Title a',
      '  │ Do a.',
      '└─ b: Title b (after a)',
      '     │ Do b.',
      '     │ Files: b.js',
      '   └─ c: Title c (after a, b)',
      '        │ Do c.',
    ]);
  });

  const told = (id) => agent(`${log(`${id} $(grep -c 'Shorter.')`)}; echo ok`, { id });

  test('sends a revision to the step that it names, and runs those between again', async () => {
    const p = withTeam({ steps: [told('plan'), told('build'), told('review'), { approve: 'Good?', revise: 'build' }] });
    await p.run();
    await resume(p, '--revise', 'Shorter.');
    expect((await resume(p, '--approve')).code).toBe(0);
    expect(logOf(p)).toEqual(['plan 0', 'build 0', 'review 0', 'build 1', 'review 0']);
  });

  test('tells only that step, where it is inside a loop', async () => {
    const loop = { until: 'true', chain: [told('build'), told('review')] };
    const p = withTeam({ steps: [loop, { approve: 'Good?', revise: 'build' }] });
    await p.run();
    await resume(p, '--revise', 'Shorter.');
    expect(logOf(p)).toEqual(['build 0', 'review 0', 'build 1', 'review 0']);
  });
});
