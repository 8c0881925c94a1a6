import { describe, expect, test } from 'vitest';
import { logOf, withTeam } from '../support/teams.js';
import { log, resume } from './support.js';

const plain = { git: false };

describe('a round that fails', () => {
  const output = { type: 'object', properties: { ok: { type: 'boolean' }, exitCode: { type: 'integer' } } };
  const answering = { agent: { command: `${log()}; echo '{"ok": false, "exitCode": 1}'` }, task: 't', verify: 'false' };
  const thirdTime = `${log()}; [ $(wc -l < "$TMPDIR/log") = 3 ] && echo done`;
  const rounds = async (step) => {
    const p = withTeam({ inputs: { ok: { default: false } }, steps: [{ ...step, maxRounds: 4 }] }, {}, plain);
    return [(await p.run()).json.status, logOf(p).length];
  };

  test.each([
    ['self.output.ok', { ...answering, output }],
    ['self.output.exitCode == 0', { ...answering, output }],
    ['self.output == "self.ok or self.exitCode"', answering],
    ['inputs.ok', answering],
    ['item.ok', { ...answering, each: [{ ok: false }] }],
    ['steps.ok.output == "done"', { chain: [{ id: 'ok', run: thirdTime }] }],
  ])('ends a loop until %s', async (until, step) => {
    expect(await rounds({ ...step, until })).toEqual(['failed', 1]);
  });

  test.each([
    ['self.ok', { agent: { command: thirdTime }, task: 't' }],
    ['self["ok"]', { agent: { command: thirdTime }, task: 't' }],
    ['steps.the-check.exitCode == 0', { chain: [{ id: 'the-check', run: thirdTime }] }],
    ['self.output == "done"', { run: thirdTime }],
  ])('lets a loop go on until %s', async (until, step) => {
    expect(await rounds({ ...step, until })).toEqual(['succeeded', 3]);
  });
});

describe('resume sees an edit to what is named like a key of a step', () => {
  const pair = (same, edited) => ({ written: same, allowFailure: same, description: edited, timeout: edited });
  const edited = async (team, files) => {
    const p = withTeam(team('old'), files, plain);
    expect((await p.run()).code).toBe(0);
    p.write({ 'team.yaml': team('new') });
    return (await resume(p)).json;
  };
  const echo = { run: 'cat', stdin: '{{inputs.written}} {{inputs.description}}' };

  test('an input', async () => {
    const team = (value) => ({ inputs: pair({ default: 'same' }, { default: value }), steps: [echo] });
    expect((await edited(team)).text).toBe('same new');
  });

  test("a sub-team's input", async () => {
    const sub = { inputs: pair({ type: 'string' }, { type: 'string' }), steps: [echo] };
    const team = (value) => ({ steps: [{ team: 'sub.yaml', inputs: pair('same', value) }] });
    expect((await edited(team, { 'sub.yaml': sub })).text).toBe('same new');
  });

  test('a field of an item', async () => {
    const team = (value) => ({ steps: [{ each: [pair('same', value)], run: 'cat', stdin: '{{item.timeout}}' }] });
    expect((await edited(team)).steps[0].output).toEqual(['new']);
  });

  test('a variable', async () => {
    const team = (value) => ({ steps: [{ run: 'echo $timeout', env: pair('same', value) }] });
    expect((await edited(team)).text).toBe('new');
  });

  test('a field of a schema', async () => {
    const output = (value) => ({ type: 'object', properties: pair({ type: 'string' }, { enum: [value] }) });
    const team = (value) => ({ steps: [{ run: `echo '{"description": "old"}'`, output: output(value) }] });
    expect(await edited(team)).toMatchObject({ status: 'failed', reason: expect.stringContaining('does not fit') });
  });
});
