import { expect, test } from 'vitest';
import { claude, RUNS, withFakes } from './support.js';

const team = (agent, step, rest) => ({
  'team.yaml': {
    agents: { w: { runtime: 'claude', ...agent } },
    steps: [{ agent: 'w', task: 'The task.', ...step }],
    ...rest,
  },
});
const after = (args, flag) => args[args.indexOf(flag) + 1];
const counted = { output: { type: 'object', required: ['count'] } };

test('sends the prompt on stdin, and no secret but its own', async () => {
  const p = withFakes(['claude'], team({ args: ['--effort', 'low'] }), [{ events: claude.answer('Done.') }]);
  const { json } = await p.run([], { env: { ANTHROPIC_API_KEY: 'own', OPENAI_API_KEY: 'other', NPM_TOKEN: 'other' } });
  expect(json).toMatchObject({ status: 'succeeded', text: 'Done.', usage: { inputTokens: 1000, outputTokens: 100 } });
  expect(json.usage.costUsd).toBeCloseTo((600 * 3 + 400 * 0.3 + 100 * 15) / 1e6, 9);
  const [{ stdin, args, env }] = p.starts();
  expect(stdin).toBe('The task.');
  expect(args.slice(-2)).toEqual(['--effort', 'low']);
  expect(env.ANTHROPIC_API_KEY).toBe('own');
  expect(Object.values(env)).not.toContain('other');
});

test("takes the CLI's own cost and totals over the list price", async () => {
  const modelUsage = { new: { inputTokens: 900, cacheReadInputTokens: 400, outputTokens: 150, costUSD: 0.25 } };
  const events = [
    ...claude.reply({ type: 'text', text: 'Done.' }, 'no-such-model'),
    claude.result({ result: 'Done.', modelUsage }),
  ];
  const p = withFakes(['claude'], team({}, {}, { budget: { usd: 1 } }), [{ events }]);
  expect((await p.run()).json.usage).toMatchObject({ inputTokens: 1300, outputTokens: 150, costUsd: 0.25 });
});

test('a read-only agent gets no shell without the sandbox', async () => {
  const p = withFakes(['claude'], team({ readonly: true }), [{ events: claude.answer('Read.') }]);
  await p.run([], { env: { PANCODE_SANDBOX: 'off' } });
  expect(after(p.starts()[0].args, '--tools')).toBe('Read,Grep,Glob');
});

const retry401 = { type: 'system', subtype: 'api_retry', error_status: 401, error: 'authentication_failed' };
const sameCall = () => claude.call('Read', { file_path: 'a' });

test.for([
  [
    'an exit code after an answer',
    { events: claude.answer('Done.'), code: 3, stderr: 'it broke' },
    1,
    /code 3: it broke/,
  ],
  ['an error in a "success"', { events: [claude.result({ is_error: true, result: 'Overloaded' })] }, 1, /Overloaded/],
  ['an unknown reason', { events: [claude.result({ result: 'Half', stop_reason: 'abort' })] }, 1, /reason "abort"/],
  ['an empty answer', { events: claude.answer(' ') }, 1, /without an answer/],
  ['a 401 that it would keep retrying', { events: [retry401, retry401], hang: true }, 1, /claude auth login/],
  ['a loop', { events: Array.from({ length: 5 }, sameCall).flat(), hang: true }, 1, /in a loop/],
  ['spend past the budget', { events: claude.reply({ type: 'text' }, undefined, 4e6), hang: true }, 4, /budget/],
])('does not succeed on %s', async ([, play, exit, reason]) => {
  const p = withFakes(['claude'], team(), [play]);
  const { code, stderr } = await p.run();
  expect(stderr).toMatch(reason);
  expect(code).toBe(exit);
});

const failing = {
  claude: (result) => ({ events: [claude.result({ is_error: true, result })], code: 1 }),
  codex: (message) => ({ events: [{ type: 'turn.failed', error: { message } }], code: 1 }),
  stderr: (stderr) => ({ stderr, code: 1 }),
};

test.for([
  ['claude', failing.claude("You're out of usage credits"), /quota is spent/],
  ['claude', failing.claude("You're out of extra usage"), /quota is spent/],
  ['codex', failing.codex('Your access token could not be refreshed.'), /to log in/],
  ['codex', failing.codex('Your workspace is out of credits.'), /quota is spent/],
  ['codex', failing.codex('You hit your spend cap.'), /quota is spent/],
  ['codex', failing.codex('To use Codex with your ChatGPT plan, upgrade to Plus.'), /quota is spent/],
  ['codex', failing.stderr('Not logged in'), /to log in/],
  ['copilot', failing.stderr('Error: Classic Personal Access Tokens (ghp_) are not supported'), /to log in/],
])('%s stops the run, with no retry, at a dead login or a spent quota (%#)', async ([runtime, play, advice]) => {
  const p = withFakes([runtime], team({ runtime }, { retries: 2 }), [play]);
  const { stderr } = await p.run();
  expect(stderr).toMatch(advice);
  expect(p.starts()).toHaveLength(1);
});

test("takes nothing on stderr for a dead login once that may be a tool's output", async () => {
  const play = { events: [claude.init, ...claude.call('Bash', {})], stderr: 'gh: not logged in', code: 1 };
  const { stderr } = await withFakes(['claude'], team(), [play]).run();
  expect(stderr).toContain('claude exited with code 1: gh: not logged in');
  expect(stderr).not.toContain('to log in');
});

test('counts the request that OpenCode has sent after a reply that broke off', async () => {
  const [started, , , finished] = RUNS.opencode('');
  const events = [started, { ...finished, part: { ...finished.part, reason: 'unknown' } }, started];
  const { json } = await withFakes(['opencode'], team({ runtime: 'opencode' }), [{ events }]).run();
  expect([json.status, json.usage.inputTokens]).toEqual(['failed', 2000]);
});

test("explains OpenCode's exit without its log", async () => {
  const stderr = 'it broke\n'.concat('timestamp=1 level=INFO message=disposing\n'.repeat(9));
  const { json } = await withFakes(['opencode'], team({ runtime: 'opencode' }), [{ stderr, code: 2 }]).run();
  expect(json.steps[0].reason).toBe('opencode exited with code 2: it broke');
});

test('one 401 that a fresh token cures is no failure', async () => {
  const events = [retry401, ...claude.call('Read', {}), retry401, ...claude.answer('Done.')];
  expect((await withFakes(['claude'], team(), [{ events }]).run()).json.text).toBe('Done.');
});

test('keeps the answer of a CLI that hangs after its final event', async () => {
  const p = withFakes(['claude'], team(), [{ events: claude.answer('Kept.'), hang: true }]);
  expect((await p.run()).json).toMatchObject({ status: 'succeeded', text: 'Kept.' });
});

test('continues its conversation to ask again, and starts anew with the whole prompt when that is gone', async () => {
  const gone = { stderr: 'No conversation found', code: 1 };
  const plays = [{ events: claude.answer('{}') }, gone, { events: claude.answer('{"count": 1}') }];
  const p = withFakes(['claude'], team({}, counted), plays);
  expect((await p.run()).json.steps[0].output).toEqual({ count: 1 });
  const starts = p.starts().map(({ args, stdin }) => [args.includes('--resume'), stdin.includes('The task.')]);
  expect(starts).toEqual([
    [false, true],
    [true, false],
    [false, true],
  ]);
});

test("does not give one CLI another's conversation when a retry falls to it", async () => {
  const limit = { type: 'rate_limit_event', rate_limit_info: { status: 'rejected', resetsAt: Date.now() / 1000 + 1 } };
  const spent = { events: [limit, claude.result({ is_error: true, result: 'Rejected', api_error_status: 429 })] };
  const plays = [spent, { events: RUNS.codex('First.') }, { events: claude.answer('Second.') }];
  const verify = 'test -e "$TMPDIR/failed" || { touch "$TMPDIR/failed"; sleep 1.1; false; }';
  const files = team({ standby: [{ runtime: 'codex' }] }, { verify, retries: 1 });
  const p = withFakes(['claude', 'codex'], files, plays, { git: true });
  const { json, stderr } = await p.run();
  expect(json.text, stderr).toBe('Second.');
  const { args, stdin } = p.starts().at(-1);
  expect(args).not.toContain('--resume');
  expect(stdin).toContain('The task.');
});

test.for(['acp', 'command'])('`effort` is a mistake on %s', async (runtime) => {
  const p = withFakes([], team({ runtime, command: 'true', effort: 'low' }));
  const { code, stderr } = await p.pancode(['validate', 'team.yaml']);
  expect(stderr).toContain(`the ${runtime} runtime cannot honour \`effort\``);
  expect(code).toBe(2);
});

test('goes on in its conversation when its own cap stops it and the ledger has more', async () => {
  const capped = [
    claude.init,
    ...claude.call('Read', {}),
    claude.result({ subtype: 'error_max_budget_usd', is_error: true }),
  ];
  const p = withFakes(['claude'], team({ maxTurns: 9 }), [
    { events: capped, code: 1 },
    { events: claude.answer('Done.') },
  ]);
  expect((await p.run(['--budget', '2'])).json.text).toBe('Done.');
  const [first, second] = p.starts().map(({ args }) => args);
  expect(Number(after(first, '--max-budget-usd'))).toBeLessThanOrEqual(2);
  expect([after(second, '--resume'), after(second, '--max-turns')]).toEqual(['s1', '8']);
});

test('is not started without headroom for its first request', async () => {
  const p = withFakes(['claude'], team({ model: 'claude-sonnet-4-5' }), [{ events: claude.answer('Done.') }]);
  const { code, stderr } = await p.run(['--budget', '0.04']);
  expect(stderr).toContain('too little for the next request');
  expect(code).toBe(4);
  expect(p.starts()).toEqual([]);
});

/** Each of these requests costs $0.30162. */
const large = (block) => claude.reply(block, undefined, 100_000);
const largeCall = () => large({ type: 'tool_use', id: 't', name: 'Read', input: {} });

test('is ended before the ceiling when two more of its largest requests would not fit', async () => {
  const p = withFakes(['claude'], team({}, {}, { budget: { tokens: 250_000 } }), [
    { events: [claude.init, ...largeCall()], hang: true },
  ]);
  const { code, json } = await p.run();
  expect(code).toBe(4);
  expect(json.usage.costUsd).toBeCloseTo(0.30162, 9);
  expect(p.starts()).toHaveLength(1);
});

test('keeps an answer that leaves no headroom, and then starts no other agent', async () => {
  const steps = [
    { id: 'first', agent: 'w', task: 'One.' },
    { id: 'second', agent: 'w', task: 'Two.' },
  ];
  const events = [claude.init, ...large({ type: 'text', text: 'Done.' }), claude.result({ result: 'Done.' })];
  const p = withFakes(['claude'], team({}, {}, { steps }), [{ events }]);
  const { json } = await p.run(['--budget', '0.65']);
  expect(json.steps.map(({ status }) => status)).toEqual(['succeeded', 'over-budget']);
  expect(p.starts()).toHaveLength(1);
});

test('keeps an answer that crossed its own cap', async () => {
  const capped = claude.result({ subtype: 'error_max_budget_usd', is_error: true });
  const events = [claude.init, ...claude.reply({ type: 'text', text: 'Done.' }), capped];
  const p = withFakes(['claude'], team(), [{ events, code: 1 }]);
  expect((await p.run()).json).toMatchObject({ status: 'succeeded', text: 'Done.' });
  expect(p.starts()).toHaveLength(1);
});

const requesting = { type: 'system', subtype: 'status', status: 'requesting' };

test.for([
  ['nothing more between requests', () => [], 1000, 100],
  ['a request in flight', () => [requesting], 2000, 200],
  ['the rest of a reply that has begun', () => [requesting, claude.reply({}, undefined, 5600)[0]], 7000, 200],
])('a CLI that dies is charged %s', async ([, last, inputTokens, outputTokens]) => {
  const events = [claude.init, requesting, ...claude.call('Read', {}), ...last()];
  const { json } = await withFakes(['claude'], team(), [{ events, code: 1 }]).run();
  expect(json.usage).toMatchObject({ inputTokens, outputTokens });
});

test('starts Codex again after a 429', async () => {
  const throttled = [
    { type: 'turn.failed', error: { message: 'exceeded retry limit, last status: 429 Too Many Requests' } },
  ];
  const plays = [{ events: throttled, code: 1 }, { events: RUNS.codex('Through.') }];
  const { json } = await withFakes(['codex'], team({ runtime: 'codex', model: 'gpt-5.5' }), plays).run();
  expect(json).toMatchObject({ text: 'Through.', usage: { inputTokens: 2000, outputTokens: 200 } });
});

test('a model with no price has an unknown cost, is refused under a written ceiling, and can be given a price', async () => {
  const agent = { runtime: 'codex', model: 'home-made-1' };
  const p = withFakes(['codex'], team(agent), [{ events: RUNS.codex('Done.') }]);
  expect((await p.run(['--budget', '1'])).code).toBe(3);
  expect(p.starts()).toEqual([]);
  const { json, stderr } = await p.run();
  expect(json.usage.costUsd).toBeNull();
  expect(stderr.match(/home-made-1 has no known price, so no ceiling/g)).toHaveLength(1);
  p.write(team(agent, {}, { providers: { codex: { price: { input: 1, output: 10 } } } }));
  expect((await p.run(['--budget', '1'])).json.usage.costUsd).toBeCloseTo(0.004, 9);
});

test('counts the hold as spent when a CLI dies with its usage unreported', async () => {
  const p = withFakes(['codex'], team({ runtime: 'codex', budget: { usd: 0.5 } }), [
    { events: RUNS.codex('x').slice(0, 4), code: 1 },
  ]);
  expect((await p.run()).json.usage.costUsd).toBeCloseTo(0.5, 6);
});
