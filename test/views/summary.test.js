import { describe, expect, test } from 'vitest';
import { log, resume } from '../run/support.js';
import { withTeam } from '../support/teams.js';

describe('a loop of three rounds', () => {
  const script = { run: 'true' };

  test.each([
    ['a chain of two', { chain: [script, script] }, 6, 2],
    ['a script', script, 3, 1],
    ['a chain that holds an each of two', { chain: [{ ...script, each: ['a', 'b'] }] }, 6, 2],
  ])('of %s counts whole in the summary, and as its last round in JUnit', async (_, step, steps, cases) => {
    const p = withTeam({ steps: [{ ...step, until: 'round == 3' }] }, {}, { git: false });
    const { stderr } = await p.pancode(['run', 'team.yaml', '--junit', 'junit.xml']);
    expect(/^ +Steps +(.*)$/m.exec(stderr)[1]).toBe(`${steps} succeeded`);
    expect(p.read('junit.xml').match(/<testcase /g)).toHaveLength(cases);
  });
});

describe('kept work', () => {
  const failing = { id: 'work', run: `${log()}; grep -c x "$TMPDIR/log" > try; false`, isolate: true };
  const commandsIn = (summary) => [...summary.matchAll(/apply: (pancode .*)/g)].map(([, command]) => command);

  test('of a step that failed in two sessions is listed once, with its latest ref', async () => {
    const p = withTeam({ steps: [failing] });
    await p.run();
    const { json, stderr } = await resume(p);
    expect(json.kept.map(({ path, ref }) => [path, p.git('show', `${ref}:try`)])).toEqual([['work', '2']]);
    expect(commandsIn(stderr)).toHaveLength(1);
    p.sh(commandsIn(stderr)[0]);
    expect(p.read('try')).toBe('2\n');
  });

  test('of a step that failed twice in one session has a command for each entry that applies just that', async () => {
    const p = withTeam({ steps: [{ chain: [failing], retries: 1 }] });
    const { json, stderr } = await p.run();
    const kept = json.kept.map(({ ref }) => p.git('show', `${ref}:try`));
    expect(kept).toContain('2');
    expect(commandsIn(stderr).map((command) => p.sh(`${command} >&2; cat try; rm try`).trim())).toEqual(kept);
  });
});
