import { chmodSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../support/project.js';
import { logOf, stepsOf, waitFor, withTeam } from '../support/teams.js';
import { HOLD, interrupt, log, resume, runAndEdit } from './support.js';

const agent = (command, more) => ({ agent: { command }, task: 'Work.', ...more });
/** An item's agent that takes its name from its prompt, so that all items have the same check. */
const items = (each, command, more) => ({ each, ...agent(`read -r F; ${command}`), task: '{{item}}\n', ...more });

test("an agent's git undoes only its own work, and its failure leaves the checkout as it was", async () => {
  const p = withTeam({ steps: [agent('touch b; exit 1')] }, { a: 'start\n' });
  p.write({ a: 'mine\n' });
  const { json } = await p.run();
  expect([json.status, p.git('status', '--short')]).toEqual(['failed', ' M a']);
  await p.pancode(['apply', 'last']);
  expect(p.git('status', '--short')).toBe(' M a\n?? b');
});

test('an agent works in place in a folder that git ignores', async () => {
  const p = withTeam({ steps: [agent('touch made')] }, { '.gitignore': 'scratch\n', 'scratch/a': '' });
  const { code } = await p.pancode(['run', '../team.yaml'], { cwd: 'scratch' });
  expect([code, p.exists('scratch/made')]).toEqual([0, true]);
});

test('each round of a writing agent lands, so a loop that runs out leaves them there', async () => {
  const p = withTeam({ steps: [agent('echo round >> a', { until: 'false', maxRounds: 2 })] });
  expect([(await p.run()).code, p.read('a')]).toEqual([1, 'round\nround\n']);
});

test('of items that share a check, the bad one alone fails, and is told why', async () => {
  const command = 'if grep -q "no bad files"; then mv bad mended; else touch "$F"; fi';
  const verify = '[ ! -e bad ] || { echo no bad files; exit 1; }';
  const p = withTeam({ steps: [items(['a', 'bad', 'c', 'd'], command, { verify, retries: 1 })] });
  const { code, stderr } = await p.run();
  expect([code, p.sh('ls')]).toEqual([0, 'a\nc\nd\nmended\nteam.yaml\n']);
  expect(stderr.match(/\[\w+\](?=.*retry 1 of 1)/g)).toEqual(['[bad]']);
});

describe('a merge that fails the check', () => {
  const command = `${log()}; cp name use; ${HOLD}`;
  const start = (more) => withTeam({ steps: [agent(command, { verify: 'cmp name use', ...more })] }, { name: 'old\n' });

  test.each([
    ['is mended by a retry, which goes on from the merge', { retries: 1 }],
    ['is a conflict when no retry is left', { onConflict: 'retry' }],
  ])('%s', async (_, more) => {
    const p = start(more);
    expect([(await runAndEdit(p, { name: 'new\n' })).code, p.read('use'), logOf(p).length]).toEqual([0, 'new\n', 2]);
  });

  test.each([
    ['bestOf', { bestOf: 2 }, 2],
    ['until', { until: 'true' }, 1],
  ])('is shown to the agent of a step with %s, which has its retries', async (_, more, first) => {
    const told = 'if grep -q "name use differ"; then touch told; fi';
    const step = agent(`${told}; cp name use; ${log()}; ${HOLD}`, { verify: 'cmp name use', retries: 1, ...more });
    const p = withTeam({ steps: [step] }, { name: 'old\n' });
    const { code, stderr } = await runAndEdit(p, { name: 'new\n' }, () => until(() => logOf(p).length === first));
    expect(code, stderr).toBe(0);
    expect([p.read('use'), p.exists('told'), logOf(p).length]).toEqual(['new\n', true, first + 1]);
  });

  test.each([
    ['bestOf', { bestOf: 2 }, 4],
    ['until', { until: 'true' }, 2],
  ])('is the only failure for which a step with %s has retries beyond its own', async (_, more, tries) => {
    const p = withTeam({ steps: [agent(`${log()}; touch a`, { verify: 'false', retries: 1, ...more })] });
    expect([(await p.run()).code, logOf(p).length]).toEqual([1, tries]);
  });

  test('is no conflict if the work fails by itself too', async () => {
    const p = start({ onConflict: 'retry', verify: 'false' });
    expect([(await runAndEdit(p, { name: 'new\n' })).code, logOf(p).length]).toEqual([1, 1]);
  });
});

test('a resume gives a step only the retries that it had left', async () => {
  const verify = `[ $(wc -l < a) = 1 ] || { ${HOLD}; }; false`;
  const p = withTeam({ steps: [agent(`${log()}; echo try >> a`, { verify, retries: 2 })] });
  await interrupt(p);
  expect([(await resume(p)).code, logOf(p).length]).toEqual([1, 3]);
});

test('a resume goes on from the second try of an agent in place, and knows the edits of both', async () => {
  const command = `${log()}; echo try >> a; wc -l < a`;
  const step = agent(command, { isolate: false, retries: 1, verify: `[ $(wc -l < a) = 2 ]; ${HOLD}` });
  const p = withTeam({ steps: [step] });
  await interrupt(p);
  const { json } = await resume(p);
  expect([json.text, json.files, logOf(p).length, p.read('a')]).toEqual(['2', ['a'], 2, 'try\ntry\n']);
});

describe('checks on a fixed port', () => {
  async function start(keepsPort) {
    const server = createServer().listen(0, '127.0.0.1');
    await new Promise((resolve) => server.on('listening', resolve));
    const listen = `const s = require('net').createServer().listen(${server.address().port}, '127.0.0.1', () => setTimeout(() => s.close(), 300))`;
    if (keepsPort) onTestFinished(() => server.close());
    else server.close();
    const step = { each: ['a', 'b', 'c'], env: { F: '{{item}}' }, ...agent('touch "$F"'), verify: 'node listen.js' };
    return withTeam({ steps: [step] }, { 'listen.js': listen });
  }

  test('take turns once they have collided', async () => {
    const p = await start(false);
    expect([(await p.run()).code, p.git('status', '--short')]).toEqual([0, '?? a\n?? b\n?? c']);
  });

  test('fail if another program holds it', async () => {
    const p = await start(true);
    expect([(await p.run()).code, p.git('status', '--short')]).toEqual([1, '']);
  });
});

test.each([
  ['', undefined],
  [', and no judge is asked', { command: 'exit 1' }],
])('an attempt that changed nothing does not beat one that did%s', async (_, judge) => {
  const command = `if mkdir "$TMPDIR/first"; then touch "$TMPDIR/gave-up"; else ${waitFor('checked')}; touch made; fi`;
  const step = agent(command, { bestOf: 2, verify: 'touch "$TMPDIR/checked"', judge: judge && 'judge' });
  const p = withTeam({ agents: judge && { judge }, steps: [step] });
  expect([(await p.run()).code, p.exists('made')]).toEqual([0, true]);
});

describe('a changed lock file', () => {
  function start(steps) {
    const npm = '#!/bin/sh\necho "$*" >> "$TMPDIR/npm"; mkdir -p node_modules; cp package-lock.json node_modules/has\n';
    const p = withTeam({ steps }, { '.gitignore': 'node_modules\n', 'package-lock.json': 'old\n', '../bin/npm': npm });
    chmodSync(p.path('../bin/npm'), 0o755);
    p.env.PATH = `${p.path('../bin')}:${p.env.PATH}`;
    return p;
  }
  const add = agent('echo new > package-lock.json; npm add', { verify: 'grep new node_modules/has' });

  test('is installed before the next step, with no script of a package', async () => {
    const p = start([add, { id: 'next', run: 'cat node_modules/has' }]);
    const result = await p.run();
    expect([stepsOf(result).next.output, logOf(p, 'npm')]).toEqual([
      'new',
      ['add', expect.stringMatching(/^install .*--ignore-scripts/)],
    ]);
    expect(result.stderr).not.toContain('has changed');
  });

  test('is installed for the check of a step that began before it landed', async () => {
    const late = agent(`${waitFor('landed')}; touch late`, { verify: 'grep new node_modules/has' });
    const p = start([{ batch: [{ chain: [add, { run: 'touch "$TMPDIR/landed"' }] }, late] }]);
    expect([(await p.run()).code, p.exists('late')]).toEqual([0, true]);
  });

  test('is installed for a check if a script in place changed it', async () => {
    const script = { run: `${waitFor('began')}; echo new > package-lock.json; npm add; touch "$TMPDIR/added"` };
    const late = agent(`touch "$TMPDIR/began"; ${waitFor('added')}; touch late`, {
      verify: 'grep new node_modules/has',
    });
    const p = start([{ batch: [script, late] }]);
    p.sh('npm install');
    expect((await p.run()).code).toBe(0);
  });

  test('of another tool gets its command in the summary', async () => {
    const p = start([agent('touch uv.lock')]);
    expect((await p.pancode(['run', 'team.yaml'])).stderr).toMatch(/uv sync +# uv.lock has changed/);
  });
});

test('scripted answers that wait for a step leave it a slot for its check', async () => {
  const batch = [{ id: 'first', ...agent('true'), verify: 'true' }, agent('true'), agent('true')];
  const answers = { first: { write: { a: 'a' } }, '*': { after: ['all/first'] } };
  const p = withTeam({ limits: { concurrency: 2 }, steps: [{ id: 'all', batch }] }, { 'answers.yaml': { answers } });
  expect((await p.run(['--script', 'answers.yaml'])).code).toBe(0);
});
