import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { failureLines } from '../../src/core/failure-lines.ts';
import { project } from '../support/project.js';

/** What real tools printed as they failed, each with a pattern for the line that says why. */
const FAILURES = JSON.parse(readFileSync(new URL('fixtures/failures.json', import.meta.url), 'utf8'));

test.each(FAILURES)('$name is explained in a few lines', ({ says, stdout, stderr }) => {
  const lines = failureLines(stderr, stdout);
  expect(lines).toMatch(new RegExp(says));
  expect(lines.split('\n').length).toBeLessThanOrEqual(6);
});

test.each([
  ['nothing', '', '', ''],
  ['only a warning', 'warning: unused import\n', '', 'warning: unused import'],
  ['a warning beside the cause', 'npm warn old lock file\n', 'too slow\n', 'too slow'],
  ['colours and a progress bar', '10%\r99%\r\x1b[31merror\x1b[0m: no disk\r\n', '', 'error: no disk'],
  ['a harmless error before the cause', 'no changelog\n', 'Error: retrying\n', 'Error: retrying\nno changelog'],
  ['one huge line', `${' '.repeat(5_000_000)}\n${'a'.repeat(900_000)}`, '', 'a'.repeat(300)],
])('output with %s', (_, stderr, stdout, lines) => {
  expect(failureLines(stderr, stdout)).toBe(lines);
});

const CRASH = { 'crash.js': "throw new RangeError('too many');\n" };
const quiet = { command: 'echo ok' };

test.each([
  ['a script', { steps: [{ run: 'node crash.js' }] }, 'exit code 1'],
  ['a script that prints to stdout', { steps: [{ run: 'node crash.js 2>&1' }] }, 'exit code 1'],
  ['a check', { steps: [{ agent: quiet, task: 'Look.', verify: 'node crash.js' }] }, 'exit code 1'],
  ['an agent', { steps: [{ agent: { command: 'node crash.js' }, task: 'Look.' }] }, 'exited with code 1'],
  ['setup', { workspace: { setup: 'node crash.js 2>&1' }, steps: [{ agent: quiet, task: 'Look.' }] }, 'failed'],
])('the summary says why %s crashed, and says it once', async (_, team, ending) => {
  const { code, stderr } = await project({ ...CRASH, 'team.yaml': team }).pancode(['run', 'team.yaml', '--quiet']);
  expect(code).toBe(1);
  expect(stderr).toContain(`${ending}: RangeError: too many\n`);
  expect(stderr.match(/too many|Node\.js v/g)).toEqual(['too many']);
});

test('a secret is masked before its line is cut', async () => {
  const team = { steps: [{ run: 'printf "%0290d$MY_TOKEN" 0; exit 1' }] };
  const { json } = await project({ 'team.yaml': team }).run([], { env: { MY_TOKEN: 'dummy-0123456789abcdef' } });
  expect(json.reason).toMatch(/: 0+\[secret:MY$/);
});

test('an agent is shown the error of a check whose long output is cut', async () => {
  const agent = { command: 'cat > "$TMPDIR/prompt"' };
  const verify = 'echo "a.ts(1,1): error TS1: wrong"; seq 20000; exit 1';
  const p = project({ 'team.yaml': { steps: [{ agent, task: 'Look.', verify, retries: 1 }] } });
  await p.run();
  expect(p.sh('cat "$TMPDIR/prompt"')).toContain('error TS1: wrong');
});

test("Node's test runner is quoted without its fixed fields, and ends on its count of failures", () => {
  const { stdout } = FAILURES.find(({ name }) => name === 'node-test');
  const said = ['not ok 2 - adds', 'error: |-', 'Expected values to be strictly equal:', '3 !== 4', 'expected: 4'];
  expect(failureLines('', stdout).split('\n')).toEqual([...said, '# fail 1']);
});
