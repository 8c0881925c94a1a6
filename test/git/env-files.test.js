/** A `.env` file that git neither tracks nor ignores. */
import { expect, test } from 'vitest';
import { logOf, withTeam } from '../support/teams.js';

const SHORT = 'PIN=4711';

function withEnvFile(steps) {
  const p = withTeam({ steps }, { a: 'start\n' });
  p.write({ '.env': `${SHORT}\n`, '.env.example': 'PIN=\n' });
  return p;
}

/** All that the run folder holds, with its packs opened. */
const recordOf = (p) =>
  p.sh(`git init -q "$TMPDIR/opened"
    for pack in $(find .pancode/runs -name '*.pack'); do git -C "$TMPDIR/opened" unpack-objects -q < $pack; done
    git -C "$TMPDIR/opened" cat-file --batch-all-objects --batch
    find .pancode/runs -name '*.jsonl' -exec cat {} +`);

test('an agent is not given it, and its check is', async () => {
  const command = 'ls -A | grep env >> "$TMPDIR/log"; git show pancode/uncommitted >> "$TMPDIR/log"; echo new > a';
  const p = withEnvFile([{ agent: { command }, task: 'Work.', verify: 'grep -q PIN=4 .env' }]);
  const { code, stderr } = await p.run();
  expect(code, stderr).toBe(0);
  expect([logOf(p)[0], logOf(p).join().includes(SHORT)]).toEqual(['.env.example', false]);
});

test.for([false, true])("a script's edit of it is in no record (isolate: %s)", async (isolate) => {
  const p = withEnvFile([
    { run: 'echo new > a; echo MORE=$((6 * 7)) >> .env', isolate },
    { agent: { command: 'cat >> "$TMPDIR/log"', readonly: true }, task: '{{previous.diff}}' },
  ]);
  const { json } = await p.run();
  expect([json.files, p.read('.env')]).toEqual([['a'], isolate ? `${SHORT}\n` : `${SHORT}\nMORE=42\n`]);
  const seen = recordOf(p) + logOf(p).join();
  expect(seen).toContain('+new');
  expect(seen).not.toMatch(/PIN=4711|MORE=42/);
});

test('one that an agent makes lands and is undone, and only a tracked one shows in a diff', async () => {
  const p = withTeam(
    {
      steps: [
        { agent: { command: 'echo NEW=1 > .env.local; echo PORT=2 > .env.test' }, task: 'Work.' },
        { run: 'printenv DIFF > "$TMPDIR/log"', env: { DIFF: '{{previous.diff}}' } },
      ],
    },
    { '.env.test': 'PORT=1\n' },
  );
  const { json } = await p.run();
  expect([json.files, p.read('.env.local')]).toEqual([['.env.local', '.env.test'], 'NEW=1\n']);
  expect(logOf(p).filter((line) => /^\+\w/.test(line))).toEqual(['+PORT=2']);
  await p.pancode(['undo', 'last']);
  expect(p.git('status', '--short')).toBe('');
});
