import { describe, expect, test } from 'vitest';
import { logOf, stepsOf, waitFor, withTeam } from '../support/teams.js';
import { HOLD, log, runAndEdit } from './support.js';

const plain = { git: false };
const sub = { id: 'sub', team: 'sub.yaml' };
const limited = (limits) => limits && { limits };

describe("a sub-team's concurrency", () => {
  /** Ends only once `count` such scripts are at work together. */
  const meeting = (count) => ({
    run: `${log()}; [ $(wc -l < "$TMPDIR/log") -lt ${count} ] || touch "$TMPDIR/met"; ${waitFor('met')}`,
    timeout: '10s',
  });

  test.each([
    ["narrows the run's", 1, []],
    ["does not widen the run's", 4, ['--concurrency', '1']],
  ])('%s', async (_, concurrency, flags) => {
    const turn = { run: `${log('in')}; sleep 0.15; ${log('out')}` };
    const inner = { limits: { concurrency }, steps: [{ batch: [{ ...turn, each: [1, 2] }, turn] }] };
    const p = withTeam({ steps: [sub] }, { 'sub.yaml': inner }, plain);
    expect([(await p.run(flags)).code, logOf(p).join(' ')]).toEqual([0, 'in out in out in out']);
  });

  test('does not hold for the steps beside it', async () => {
    const inner = { limits: { concurrency: 1 }, steps: [meeting(3)] };
    const p = withTeam({ steps: [{ batch: [sub, meeting(3), meeting(3)] }] }, { 'sub.yaml': inner }, plain);
    expect((await p.run()).code).toBe(0);
  });

  test.each([
    ['the default', {}],
    ['the config file', { '.pancode/config.yaml': { limits: { concurrency: 2 } } }],
  ])('follows --concurrency past %s, if it sets none', async (_, files) => {
    const inner = { steps: [{ ...meeting(9), each: [1, 2, 3, 4, 5, 6, 7, 8, 9] }] };
    const p = withTeam({ steps: [sub] }, { 'sub.yaml': inner, ...files }, plain);
    expect((await p.run(['--concurrency', '9'])).code).toBe(0);
  });
});

describe("a sub-team's maxDepth", () => {
  test.each([
    ["narrows the run's, for its own steps alone", { maxDepth: 1 }, ['1', '3']],
    ["does not widen the run's", { maxDepth: 5 }, ['3', '3']],
    ["is the run's, if it sets none", undefined, ['3', '3']],
  ])('%s', async (_, limits, expected) => {
    const tell = { run: log('$PANCODE_MAX_DEPTH') };
    const files = { 'sub.yaml': { ...limited(limits), steps: [tell] } };
    const p = withTeam({ limits: { maxDepth: 3 }, steps: [sub, tell] }, files, plain);
    expect([(await p.run()).code, logOf(p)]).toEqual([0, expected]);
  });

  test('refuses a run that one of its steps starts', async () => {
    const files = {
      'sub.yaml': { limits: { maxDepth: 1 }, steps: [{ run: 'pancode run nested.yaml' }] },
      'nested.yaml': { steps: [{ run: log() }] },
    };
    const p = withTeam({ steps: [sub] }, files, plain);
    const { code, json } = await p.run();
    expect([code, json.reason, logOf(p)]).toEqual([3, expect.stringContaining('depth 1'), []]);
  });
});

describe("a sub-team's workspace", () => {
  const workspace = { link: ['linked'], copy: ['copied'], setup: 'echo 3 > made' };
  const files = { '.gitignore': 'linked\ncopied\nmade\n', linked: '1\n', copied: '2\n' };
  const look = 'for f in linked copied made; do [ ! -e $f ] || echo "$f $(cat $f)$([ ! -L $f ] || echo @)"; done';
  const copies = 'linked 1\ncopied 2';
  const provided = 'linked 1@\ncopied 2\nmade 3';

  test.each([
    ['an isolated step', { steps: [{ run: look, isolate: true }] }, []],
    ['an isolated step of an isolated run', { steps: [{ run: look, isolate: true }] }, ['--isolate']],
    ['the team as a whole', { isolate: true, steps: [{ run: look }] }, []],
  ])('holds for the worktree of %s, and for none outside', async (_, inner, flags) => {
    const outside = (id) => ({ id, run: look, isolate: true });
    const steps = [outside('before'), sub, outside('after')];
    const p = withTeam({ steps }, { ...files, 'sub.yaml': { workspace, ...inner } });
    const seen = stepsOf(await p.run(flags));
    expect([seen.before.output, seen.sub.output, seen.after.output]).toEqual([copies, provided, copies]);
    expect([p.git('status', '--porcelain'), p.exists('made')]).toEqual(['', false]);
  });

  test('holds where the merged files are verified', async () => {
    const steps = [{ run: `touch work; ${HOLD}`, verify: log('$(echo $(ls made mine 2>/dev/null))') }];
    const p = withTeam({ steps: [sub] }, { ...files, 'sub.yaml': { workspace, steps } });
    expect([(await runAndEdit(p, { mine: '' })).code, logOf(p)]).toEqual([0, ['made mine']]);
  });
});
