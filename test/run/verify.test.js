import { describe, expect, test } from 'vitest';
import { logOf, processesOf, withTeam } from '../support/teams.js';
import { HOLD, interrupt, log, resume, runAndEdit } from './support.js';

describe("the step's timeout ends", () => {
  const agents = { dev: { command: `echo agent > a; ${HOLD}` }, fixer: { command: 'echo resolved > a' } };

  test.each([
    ['its verify', { hangs: 'true', edits: {} }],
    ['its verify on the merged files', { hangs: '[ -e b ]', edits: { b: 'mine\n' } }],
    ["a resolver's verify", { hangs: 'grep -q resolved a', edits: { a: 'mine\n' }, onConflict: 'fixer' }],
  ])('%s', async (_, { hangs, edits, onConflict }) => {
    const verify = `if ${hangs}; then sleep 6; fi`;
    const steps = [{ agent: 'dev', task: 'Work.', verify, timeout: '2s', onConflict }];
    const p = withTeam({ agents, steps }, { a: 'start\n' });
    const { json } = await runAndEdit(p, edits);
    expect([json.status, json.reason]).toEqual(['failed', expect.stringContaining('timed out after 2s')]);
    expect([p.read('a'), processesOf(p)]).toEqual([edits.a ?? 'start\n', []]);
  });
});

test('verify never runs on work that is out of scope', async () => {
  const agent = { command: 'touch inside outside', scope: ['inside'] };
  const p = withTeam({ steps: [{ agent, task: 'Work.', verify: log('verified') }] });
  const { json } = await p.run();
  expect([json.status, json.reason]).toEqual(['failed', expect.stringContaining('outside its scope')]);
  expect([logOf(p), p.git('status', '--porcelain')]).toEqual([[], '']);
});

describe('an agent that had answered when its run ended during verify', () => {
  const agent = { command: `${log()}; echo agent >> a; echo "answer $(grep -c agent a)"` };
  const start = (step) => withTeam({ steps: [{ agent, task: 'Work.', verify: HOLD, ...step }] }, { a: 'start\n' });

  describe.each(['SIGKILL', 'SIGINT'])('is not asked again after %s', (signal) => {
    test.each([
      ['in a worktree', {}, 1],
      ['in place', { isolate: false }, 1],
      ['on its second try', { retries: 1, verify: `[ $(grep -c agent a) = 2 ]; ${HOLD}` }, 2],
    ])('%s', async (_, step, tries) => {
      const p = start(step);
      await interrupt(p, signal);
      const { json } = await resume(p);
      expect([json.status, json.text, logOf(p).length]).toEqual(['succeeded', `answer ${tries}`, tries]);
      expect(p.read('a')).toBe(`start\n${'agent\n'.repeat(tries)}`);
    });
  });

  test('keeps its work beside what the user has changed since', async () => {
    const p = start();
    await interrupt(p);
    p.write({ b: 'mine\n' });
    expect([(await resume(p)).code, logOf(p).length, p.sh('cat a b')]).toEqual([0, 1, 'start\nagent\nmine\n']);
  });

  test('must still pass verify, and starts afresh once it has failed', async () => {
    const p = start({ verify: `${HOLD}; [ -z "$BROKEN" ]` });
    await interrupt(p);
    const broken = await p.pancode(['resume', 'last'], { env: { BROKEN: '1' } });
    expect([broken.code, logOf(p).length, p.read('a')]).toEqual([1, 1, 'start\n']);
    expect([(await resume(p)).code, logOf(p).length, p.read('a')]).toEqual([0, 2, 'start\nagent\n']);
  });

  test('is asked again if its task has been edited', async () => {
    const p = start();
    await interrupt(p);
    p.write({ 'team.yaml': { steps: [{ agent, task: 'Other work.', verify: HOLD }] } });
    expect([(await resume(p)).code, logOf(p).length, p.read('a')]).toEqual([0, 2, 'start\nagent\n']);
  });
});
