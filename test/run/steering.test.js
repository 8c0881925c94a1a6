/** The flags of `resume`, and what an edit to the team repeats. */
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { CLI } from '../support/project.js';
import { logOf, withModel, withTeam } from '../support/teams.js';
import { terminal } from '../support/terminal.js';
import { HOLD, held, interrupt, log, release, resume } from './support.js';

/** An item whose prompt holds `bad` and not `mended` fails. Each writes its prompt to its file. */
const command = `${log('$ID')}; cat >> "$ID"; ! grep -q bad "$ID" || grep -q mended "$ID"`;
const teamWith = (task, more = {}, first = 'echo guide') => ({
  steps: [
    { id: 'guide', agent: { command: `${log('guide')}; ${first}`, readonly: true }, task: 'Guide.' },
    { id: 'port', each: ['a', 'bad', 'c'], concurrency: 1, agent: { command }, env: { ID: '{{item}}' }, task, ...more },
    { id: 'last', run: log('last') },
  ],
});
const TASK = 'Port {{item}}.';

/** A run in which one item has failed. `since()` gives what has run since it was last asked. */
async function afterFailure(more, flags) {
  const p = withTeam(teamWith(TASK, more));
  await p.run(flags);
  let seen = logOf(p).length;
  p.since = () => {
    const fresh = logOf(p).slice(seen);
    seen += fresh.length;
    return fresh;
  };
  return p;
}

const forecast = async (p, ...flags) => (await resume(p, '--dry-run', ...flags)).json;
const runsOf = ({ runs }) => runs.map(({ path, why }) => `${path}: ${why}`);

describe('after an edit of the prompt', () => {
  const EDITED = 'it has been edited, or what it is given has';

  test('--dry-run says what would run and why, and changes nothing', async () => {
    const p = await afterFailure();
    p.write({ 'team.yaml': teamWith(`${TASK} It is mended.`) });
    const record = () => p.sh('cat .pancode/runs/*/journal.jsonl; ls "$TMPDIR"');
    const before = record();
    const all = await forecast(p);
    expect([all.reused, runsOf(all)]).toEqual([
      ['guide'],
      [`port[a]: ${EDITED}`, 'port[bad]: it failed', `port[c]: ${EDITED}`, 'last: it waits for port'],
    ]);
    const kept = await forecast(p, '--keep-finished');
    expect(kept.reused).toEqual(['guide', 'port[a]', 'port[c]']);
    expect((await p.pancode(['resume', 'last', '--dry-run'])).stdout).toMatch(/port\[bad\] +run +it failed/);
    expect([record(), p.since()]).toEqual([before, []]);
  });

  test.for([[[]], [['--isolate']], [['--branch', 'work']]])(
    '--keep-finished runs only what failed, for good: %j',
    async ([flags]) => {
      const p = await afterFailure({}, flags);
      const team = teamWith(`${TASK} It is mended.`);
      p.write({ 'team.yaml': { steps: [...team.steps, { run: 'test -e "$TMPDIR/ready"' }] } });
      const { stderr } = await resume(p, '--keep-finished');
      expect([p.since(), stderr.includes('warning')]).toEqual([['bad', 'last'], false]);
      p.write({ '../tmp/ready': '' });
      const { code, json } = await resume(p);
      expect([code, json.files, p.since()]).toEqual([0, ['a', 'bad', 'c'], []]);
    },
  );

  test('a plain resume says first that finished agents will run again', async () => {
    const p = await afterFailure();
    p.write({ 'team.yaml': teamWith(`${TASK} It is mended.`) });
    const { stderr } = await resume(p);
    expect(stderr).toMatch(
      /^warning: the team has been edited, so up to 2 finished agents will run again: port\[a\], port\[c\]\./,
    );
    expect(p.since()).toEqual(['a', 'bad', 'c', 'last']);
  });

  test.runIf(process.platform === 'linux')('and at a terminal asks', async () => {
    const p = await afterFailure();
    p.write({ 'team.yaml': teamWith('Other.') });
    const shell = terminal(p);
    await shell.type(`node ${CLI} resume last; echo "exit=$?"\n`, /Go on\?/);
    await shell.type('\r', /exit=2/);
    expect(p.since()).toEqual([]);
  });

  test('an item whose prompt is the same is not repeated, whatever was edited', async () => {
    const p = await afterFailure();
    const task = `${TASK}{{#if (eq item "bad")}} It is mended.{{/if}}`;
    p.write({ 'team.yaml': teamWith(task, {}, 'echo  guide') });
    expect([(await resume(p)).code, p.since()]).toEqual([0, ['guide', 'bad', 'last']]);
  });

  test('a read-only item is repeated if the files have changed, though its prompt has not', async () => {
    const review = {
      each: ['x'],
      agent: { command: `${log('review')}`, readonly: true },
      task: 'Look.',
      context: false,
    };
    const team = (text) => ({ steps: [{ run: `echo ${text} > a` }, review] });
    const p = withTeam(team('one'));
    await p.run();
    p.write({ 'team.yaml': team('two') });
    await resume(p);
    expect(logOf(p)).toEqual(['review', 'review']);
  });
});

test('--note is shown to each agent that runs again', async () => {
  const p = await afterFailure();
  expect([(await resume(p, '--note', 'It is mended.')).code, p.since()]).toEqual([0, ['bad', 'last']]);
  expect(p.read('bad')).toContain('<note>\nIt is mended.\n</note>');
});

test('--skip counts an item as done, and spares what was applied and mended by hand', async () => {
  const p = await afterFailure();
  await p.pancode(['apply', 'last', 'port[bad]']);
  p.sh('echo by hand >> bad');
  const { code, json } = await resume(p, '--skip', 'port[bad]');
  expect([code, p.since(), json.steps[3].status]).toEqual([0, ['last'], 'skipped']);
  expect(p.read('bad')).toMatch(/\nPort bad\..*by hand\n$/s);
  expect([(await resume(p)).code, p.since()]).toEqual([0, []]);
});

describe('--redo', () => {
  test.for([[[]], [['--cache']], [['--branch', 'work']]])(
    'runs an item of a finished run again, and what waits for it: %j',
    async ([flags]) => {
      const p = await afterFailure({ each: ['a', 'c'] }, flags);
      expect(runsOf(await forecast(p, '--redo', 'port[c]'))).toEqual(['port[c]: --redo', 'last: it waits for port']);
      expect([(await resume(p, '--redo', 'port[c]', '--keep-finished')).code, p.since()]).toEqual([0, ['c', 'last']]);
      const text = flags.includes('work') ? p.git('show', 'work:c') : p.read('c');
      expect(text.match(/Port c/g)).toHaveLength(2);
    },
  );

  test('reaches a step inside an isolated chain that has landed', async () => {
    const chain = ['one', 'two'].map((id) => ({ id, run: `echo ${id} >> a` }));
    const p = withTeam({ steps: [{ chain, verify: 'true' }] });
    await p.run();
    await resume(p, '--redo', 'two');
    await resume(p);
    expect(p.read('a')).toBe('one\ntwo\ntwo\n');
  });

  test('of a step asks the gate after it anew, and runs the items after it though their prompts are the same', async () => {
    const { steps } = teamWith(TASK, { each: ['a'] });
    const p = withTeam({ steps: [steps[0], { approve: 'Good?' }, steps[1]] });
    await p.run();
    await resume(p, '--approve');
    expect((await resume(p, '--redo', 'guide', '--keep-finished')).code).toBe(5);
    await resume(p, '--approve');
    expect(logOf(p)).toEqual(['guide', 'a', 'guide', 'a']);
  });

  test('names the steps that there are', async () => {
    const p = await afterFailure();
    const { code, stderr } = await p.pancode(['resume', 'last', '--redo', 'port[b]']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/has no step or item `port\[b\]`; did you mean/)]);
  });
});

test('--keep-finished keeps a step and its revision apart', async () => {
  const team = (task) => ({
    isolate: true,
    steps: [{ agent: { command: `${log()}; mktemp made.XXXX` }, task }, { approve: 'Good?' }],
  });
  const p = withTeam(team('Work.'));
  await p.run();
  await resume(p, '--revise', 'More.');
  p.write({ 'team.yaml': team('Work well.') });
  const { code, json } = await resume(p, '--keep-finished', '--approve');
  expect([code, json.files.length, logOf(p).length]).toEqual([0, 2, 2]);
});

test('--keep-finished keeps no verdict on files that have changed, nor one that an edited failIf rejects', async () => {
  const team = (failIf, task = 'It is mended: {{item}}.') => ({
    steps: [
      { ...teamWith(task).steps[1], minSuccess: 2 },
      { id: 'review', agent: { command: `${log('review')}; echo fair`, readonly: true }, task: 'Judge.', failIf },
    ],
  });
  const p = withTeam(team('self.output == "bad"', TASK));
  await p.run();
  p.write({ 'team.yaml': team('self.output == "bad"') });
  await resume(p, '--keep-finished');
  p.write({ 'team.yaml': team('self.output == "poor"') });
  expect((await resume(p, '--keep-finished')).code).toBe(0);
  expect(logOf(p)).toEqual(['a', 'bad', 'c', 'review', 'bad', 'review']);
  p.write({ 'team.yaml': team('self.output == "fair"') });
  expect((await resume(p, '--keep-finished')).code).toBe(6);
});

test('--model is for the work that is left', async () => {
  const answer = ({ model, prompt }) => (model === 'm' && prompt === 'b' ? { status: 400 } : `By ${model}.`);
  const p = await withModel({ steps: [{ each: ['a', 'b'], agent: 'scout', task: '{{item}}' }] }, answer);
  await p.run();
  expect((await resume(p, '--model', 'mock/other')).json.text).toBe('["By m.","By other."]');
});

const writer = (id, command, more) => ({ id, agent: { command: `${log(id)}; ${command}` }, task: 'Work.', ...more });

/** Runs the first team, writes the second in its place, and resumes. */
async function afterEdit(first, second, ...flags) {
  const p = withTeam(first);
  await p.run();
  p.write({ 'team.yaml': second });
  return { p, ...(await resume(p, ...flags)) };
}

describe('--keep-finished', () => {
  test('does not keep `finally`', async () => {
    const p = withTeam({ steps: [{ id: 'work', run: 'false' }], finally: [{ id: 'tidy', run: log() }] });
    await p.run();
    expect(runsOf(await forecast(p, '--keep-finished'))).toEqual(['work: it failed', 'tidy: `finally` runs each time']);
    await resume(p, '--keep-finished');
    expect(logOf(p)).toHaveLength(2);
  });

  test('keeps an agent, but no script or approval, that has not seen the edits before it', async () => {
    const later = [writer('old', 'true'), { run: log('check') }, { approve: 'Good?' }];
    const p = withTeam({ steps: later });
    await p.run();
    await resume(p, '--approve');
    p.write({ 'team.yaml': { steps: [writer('new', 'touch a'), ...later] } });
    expect([(await resume(p, '--keep-finished')).code, logOf(p)]).toEqual([5, ['old', 'check', 'new', 'check']]);
  });

  test('holds kept work to a `verify` that has been edited, in every later session', async () => {
    const team = (verify) => ({ steps: [writer('w', 'touch a', { verify })] });
    const { p, json } = await afterEdit(team('true'), team('false'), '--keep-finished');
    expect([json.cause, (await resume(p)).json.cause, logOf(p)]).toEqual(['verify', 'verify', ['w']]);
  });

  test('leaves an isolated chain its edits', async () => {
    const team = (task) => ({ steps: [{ chain: [writer('w', 'echo x >> a', { task })], verify: 'true' }] });
    const { p, json } = await afterEdit(team('One.'), team('Two.'), '--keep-finished');
    expect([json.files, p.read('a'), logOf(p)]).toEqual([['a'], 'x\n', ['w']]);
    await p.pancode(['undo', 'last']);
    expect(p.exists('a')).toBe(false);
  });

  test('that is killed does not let the next resume repeat agents without a word', async () => {
    const team = (first, task) => ({ steps: [...first, writer('w', 'true', { task })] });
    const p = withTeam(team([], 'One.'));
    await p.run();
    p.write({ 'team.yaml': team([{ run: HOLD }], 'Two.') });
    const { child, done } = p.start(['resume', 'last', '--keep-finished']);
    await held(p);
    child.kill('SIGKILL');
    await done;
    release(p);
    expect((await resume(p)).stderr).toContain('up to 1 finished agent will run again: w.');
  });
});

describe('--skip', () => {
  test.for([
    ['a fan-out', 'touch $ID; test $ID = a', { each: ['a', 'b'], env: { ID: '{{item}}' } }],
    ['a loop', 'touch a', { until: 'round == 9', maxRounds: 1 }],
  ])('of %s in an isolated run lands what had finished in it', async ([, command, more]) => {
    const team = { isolate: true, steps: [writer('w', command, more)] };
    const { p, code, json } = await afterEdit(team, team, '--skip', 'w');
    expect([code, json.files, p.exists('a')]).toEqual([0, ['a'], true]);
  });

  test('is refused for a step that was killed with finished work in it', async () => {
    const p = withTeam({ steps: [{ id: 'c', chain: [{ run: 'touch a' }, writer('w', HOLD)] }] });
    await interrupt(p);
    const { code, stderr } = await p.pancode(['resume', 'last', '--skip', 'c']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('c was cut short, and holds finished work')]);
  });

  test('leaves no socket of the killed session, though no job runs after it', async () => {
    const p = withTeam({ steps: [{ id: 'w', run: HOLD }] });
    const sockets = () => readdirSync(p.tmp).filter((name) => name.endsWith('.sock'));
    await interrupt(p);
    expect(sockets()).toHaveLength(1);
    expect([(await resume(p, '--skip', 'w')).code, sockets()]).toEqual([0, []]);
  });

  test('of a step that has succeeded keeps it, though it has been edited', async () => {
    const team = (task) => ({ steps: [writer('w', 'echo answer', { task })] });
    const { p, json } = await afterEdit(team('One.'), team('Two.'), '--skip', 'w');
    expect([json.text, logOf(p)]).toEqual(['answer', ['w']]);
  });

  test('of a rung skips its step', async () => {
    const agent = { command: log(), escalate: [{ command: log() }] };
    const team = { steps: [{ id: 'w', agent, task: 'Work.', verify: 'false' }] };
    const { p, code } = await afterEdit(team, team, '--skip', 'w^2');
    expect([code, logOf(p).length]).toEqual([0, 2]);
  });
});

describe('--dry-run', () => {
  test('names every round that an edit would repeat', async () => {
    const team = (task) => ({ steps: [writer('w', 'true', { task, until: 'round == 2' })] });
    const { json } = await afterEdit(team('One.'), team('Two.'), '--dry-run');
    expect(json.runs.map(({ path, agents }) => `${path} ${agents}`)).toEqual(['w#1 1', 'w#2 1']);
  });

  test('knows that the attempts before a failed judge are reused', async () => {
    const agents = { judge: { command: 'false', readonly: true } };
    const team = { agents, steps: [writer('w', 'touch a', { bestOf: 2, judge: 'judge' })] };
    const { json } = await afterEdit(team, team, '--dry-run');
    expect([json.reused, runsOf(json)]).toEqual([['w~1', 'w~2'], ['w~judge: it failed']]);
  });

  test('says why nothing would run', async () => {
    const team = { budget: { time: '100ms' }, steps: [{ run: 'sleep 60' }] };
    expect((await afterEdit(team, team, '--dry-run')).json.obstacle).toContain('the run has used its 100ms');
  });
});
