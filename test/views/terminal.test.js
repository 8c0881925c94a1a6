import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import picocolors from 'picocolors';
import stringWidth from 'string-width';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Journal } from '../../src/journal/journal.ts';
import { frame } from '../../src/views/live.ts';
import { showProgress } from '../../src/views/progress.ts';
import { criticalPath } from '../../src/views/steps.ts';
import { duration, plain } from '../../src/views/text.ts';
import { end, finish, session, start, stateOf, usage } from '../journal/support.js';
import { CLI, project, until } from '../support/project.js';
import { CONTROLS, commandsIn, HOSTILE, hostileProject } from './support.js';

test('plain text holds no control character and no CI command, however they are split', () => {
  const pieces = [':', '#', '[', ' ', '\n', '\r', '\x1b', '\x1b[1m', '\x9b', '\0', '\u00a0', '\u2028', '\ufeff', 'a'];
  const property = fc.property(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 12 }), (text) => {
    expect(plain(text)).not.toMatch(CONTROLS);
    expect(commandsIn(plain(text))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(plain('\x1b[31mstd::map\x1b[0m\té 👍\r\n')).toBe('std::map\té 👍\n');
});

test('an escape sequence or a blank line of megabytes is no trouble', () => {
  for (const start of ['\x1b[', '\x1b]', '文']) {
    expect(plain(`${start}${'1;'.repeat(3e6)}\n${' '.repeat(6e6)}::`).slice(-4)).toBe(' : :');
  }
});

test('durations carry over at their edges', () => {
  expect([999, 1000, 59_990, 3_599_900, 7_260_000].map(duration)).toEqual(['999ms', '1.0s', '1m00s', '1h00m', '2h01m']);
});

test('progress, the summary and show keep hostile text as text, and say what happened', async () => {
  const p = hostileProject();
  const { stderr } = await p.pancode(['run', 'team.yaml'], { cwd: 'app' });
  const shown = await p.pancode(['show', 'last']);
  for (const text of [stderr, shown.stdout]) {
    expect(text).not.toMatch(CONTROLS);
    expect(commandsIn(text)).toEqual([]);
    expect(text).toMatch(/Steps +3 succeeded, 2 failed, 1 skipped\n +fan\[.* failed: .*3/);
    expect(text).toMatch(/Changed +2 files\n.*\n +added +app\/copy.txt\n +Cost +unknown\n +Next +pancode resume \w{8}/);
  }
  expect(shown.stdout).toMatch(
    /prompt to writer on command.*\n {2}│ Write it.\n {2}answer\n[\s\S]*diff\n[\s\S]*│ \+status=forged/,
  );
  const { json, stdout } = await p.pancode(['show', 'last', '--json']);
  expect(stdout).not.toMatch(/\x9b|##\[/);
  expect(json.steps[0]).toMatchObject({
    id: 'edit',
    output: HOSTILE,
    jobs: [{ text: 'Write it.' }],
    diff: expect.stringContaining('+EOF'),
  });
});

test('the commands that the summary gives for kept work can be typed as they are', async () => {
  const step = { id: 'port', each: ["it's $(here)"], run: 'echo new > new.txt', verify: 'false' };
  const p = project({ 'team.yaml': { steps: [step] } });
  const { stderr } = await p.run();
  expect(p.sh(/see: +(.*)/.exec(stderr)[1])).toContain('+new');
  p.sh(`pancode() { node ${CLI} "$@"; }; ${/apply: +(.*)/.exec(stderr)[1]}`);
  expect(p.read('new.txt')).toBe('new\n');
});

test('scripted answers are labelled in every view', async () => {
  const team = { steps: [{ id: 'work', agent: 'dev', task: 'Work.' }] };
  const p = project({ 'team.yaml': team, 'script.yaml': { answers: { work: ['Done.'] } } }, { git: false });
  const env = { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: 'github' };
  const { code, stderr } = await p.run(['--script', 'script.yaml', '--junit', 'junit', '--sarif', 'sarif'], { env });
  expect(code, stderr).toBe(0);
  const commands = ['runs', 'cost', 'metrics', 'show last', 'report last -o -'];
  const printed = await Promise.all(commands.map(async (line) => (await p.pancode(line.split(' '))).stdout));
  for (const text of [...stderr.split('\n\n'), ...printed, ...['github', 'junit', 'sarif'].map(p.read)]) {
    expect(text).toContain('scripted');
  }
});

function busy() {
  const items = Array.from({ length: 1000 }, (_, at) => `port[文件${at}.js${HOSTILE.replace(/[/[#~]/g, '')}]`);
  const after = Array.from({ length: 60 }, (_, at) => `after${at}`);
  const working = (path) => [
    { type: 'job.start', path, role: 'agent', text: '', agent: 'builder' },
    { type: 'tool', path, name: 'edit', input: '{"path":"src/a.js","old":"x"}' },
  ];
  const item = (path, at) => [
    start(path),
    ...(at < 400 ? [end(path, at % 100 ? {} : { status: 'failed', reason: HOSTILE })] : working(path)),
  ];
  return [
    session('port', ...after),
    start('port'),
    { type: 'items', path: 'port', items },
    ...items.slice(0, 408).flatMap(item),
    usage('port', 2.5),
  ];
}

test.each([
  [80, 24],
  [40, 10],
  [200, 60],
])('the live view of 1,000 items fits %i by %i', (columns, rows) => {
  const text = frame(stateOf(busy()), { columns, rows, now: 0, colors: picocolors.createColors(false) });
  const lines = text.split('\n');
  expect(lines.length).toBeLessThan(rows);
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThan(columns);
  expect(text).not.toMatch(CONTROLS);
  expect(text).toContain('$2.50 of $10.00');
  if (columns < 80) return;
  expect(text).toContain('400/1,000 ✗4');
  expect(text.match(/builder +edit src\/a.js/g)).toHaveLength(8);
});

test.each([
  ['', true],
  ['1', false],
])('on a terminal with NO_COLOR=%j the view redraws, and a pause holds it back', async (value, coloured) => {
  vi.stubEnv('NO_COLOR', value).stubEnv('TERM', 'xterm');
  onTestFinished(vi.unstubAllEnvs);
  let seen = '';
  const terminal = Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY: true, columns: 80, rows: 24 });
  const screen = () => (seen += terminal.read() ?? '');
  const journal = Journal.create({ root: '', team: 'team', mask: (text) => text, persist: false });
  const progress = showProgress(journal, terminal);
  for (const event of [session('build'), start('build')]) journal.append(event);
  await until(() => screen().includes('waiting'));

  progress.pause();
  journal.append({ type: 'note', level: 'warning', message: 'careful' });
  expect(screen()).not.toContain('careful');
  progress.resume();
  expect(screen()).toContain('warning: careful');
  for (const event of [end('build'), finish('succeeded')]) journal.append(event);
  progress.close();
  expect(screen()).toMatch(/careful[\s\S]*✓.* build/);
  expect(seen.includes('\x1b[32m')).toBe(coloured);
});

test('the critical path follows what each step waited for longest', () => {
  const last = { needs: ['slow', 'quick'] };
  const state = stateOf([
    ...[
      session('slow', 'quick', 'last'),
      start('slow'),
      start('quick'),
      start('slow[a]'),
      start('slow[b]'),
      end('quick'),
    ],
    ...[
      end('slow[b]'),
      start('slow[c]'),
      end('slow[a]'),
      end('slow[c]'),
      end('slow'),
      start('last', last),
      end('last', {}, last),
    ],
  ]);
  expect([...criticalPath(state.top)].map(({ path }) => path).sort()).toEqual(['last', 'slow', 'slow[b]', 'slow[c]']);
});
