/** A run outlasts a spent quota or a provider that is down. */
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { until } from '../support/project.js';
import { editSettings } from './clis.js';
import { costAt, RUNTIMES, realProject, replies } from './support.js';

const { claude, codex } = RUNTIMES;
/** Claude Code reads the headers of a subscription's limit only when it has a subscription. */
const SUBSCRIBED = { env: { ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: 'dummy' } };
const usage = { input: 1000, cached: 300, output: 50 };

const inSeconds = (seconds) => Math.ceil(Date.now() / 1000) + seconds;
const iso = (seconds) => new Date(seconds * 1000).toISOString();

/** Each CLI's provider says in its own way that the quota is spent until `reset`. */
const SPENT = {
  claude: (reset) => ({
    status: 429,
    headers: {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-reset': `${reset}`,
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    },
  }),
  codex: (reset) => ({
    status: 429,
    error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at: reset },
    headers: {
      'x-codex-primary-used-percent': '100',
      'x-codex-primary-window-minutes': '300',
      'x-codex-primary-reset-at': `${reset}`,
    },
  }),
  gemini: (reset) => ({
    status: 429,
    error: { message: `You have exhausted your capacity; your quota will reset after ${reset - inSeconds(0)}s.` },
  }),
  opencode: (reset) => ({
    status: 429,
    headers: { 'retry-after': `${reset - inSeconds(0)}` },
    error: { message: `Usage limit reached. It will reset in ${reset - inSeconds(0)} seconds.` },
  }),
  copilot: (reset) => ({
    status: 429,
    headers: { 'retry-after': '7200' },
    error: {
      message: `You've hit your rate limit. Please wait for your limit to reset in ${reset - inSeconds(0)} seconds.`,
    },
  }),
};

const ITEMS = ['a', 'b', 'c', 'd', 'e', 'f'];
const itemOf = ({ prompt }) => /Do item (\w)\./.exec(prompt)[1];
const runtimeOf = ({ protocol }) => (protocol === 'anthropic' ? 'claude' : 'codex');

/** An item takes two commands, and then an answer. Whoever takes it over looks first, and does what is missing. */
function work(request) {
  const [item, name] = [itemOf(request), runtimeOf(request)];
  const run = (command) => ({ calls: [RUNTIMES[name].shell(`${command}; cat ${item}.txt`)], usage });
  const seen = request.results.at(-1)?.text;
  if (seen === undefined) return run(`[ -e ${item}.txt ] && echo found || echo begun by ${name} >> ${item}.txt`);
  return seen.includes('ended by') ? { text: `${item} is done.`, usage } : run(`echo ended by ${name} >> ${item}.txt`);
}

/** Claude's quota is spent in the middle of item `c`, for so many seconds. `onCodex` may delay Codex's replies. */
async function fanOut(context, { agent, limits, seconds, onCodex, concurrency = 1 }) {
  const quota = {};
  async function handler(request) {
    if (runtimeOf(request) === 'codex') {
      await onCodex?.(request, quota);
      return work(request);
    }
    if (itemOf(request) === 'c' && request.results.length > 0) quota.reset ??= inSeconds(seconds);
    return Date.now() < quota.reset * 1000 ? SPENT.claude(quota.reset) : work(request);
  }
  const steps = [{ id: 'fix', each: ITEMS, concurrency, agent: 'w', task: 'Do item {{item}}.' }];
  const team = { agents: { w: { ...claude.agent, ...agent } }, steps, limits, budget: { usd: 20 } };
  return { quota, ...(await realProject(context, [claude, codex], { 'team.yaml': team }, handler)) };
}

const answered = (server) => server.requests.filter(({ reply }) => !reply.status);
const billOf = (requests) => requests.reduce((sum, one) => sum + costAt(RUNTIMES[runtimeOf(one)].price, usage), 0);
const doneBy = (first, second = first) => `begun by ${first}\nended by ${second}\n`;
const filesOf = (p) => ITEMS.map((item) => p.read(`${item}.txt`));
const answersOf = (server) => answered(server).flatMap(({ reply }) => reply.text || []);
/** Gives the items whose file was there when an agent first looked. */
const foundBegun = (server) => [
  ...new Set(server.requests.filter(({ results }) => /^found$/m.test(results[0]?.text)).map(itemOf)),
];
const ONCE_EACH = ITEMS.map((item) => `${item} is done.`);

/** Starts a command, and gives it with its run's id once it waits. */
async function startAndWait(p, args) {
  const started = p.start(args, SUBSCRIBED);
  await until(() => started.seen.stderr.includes('waiting for the quota'), 90_000);
  return { ...started, id: p.sh('ls .pancode/runs').trim() };
}

async function killInWait(p, args) {
  const { child, done, id } = await startAndWait(p, args);
  child.kill('SIGKILL');
  await done;
  return id;
}

describe.concurrent("when Claude Code's quota is spent in the middle of a fan-out", () => {
  test('Codex goes on with the work so far, until the quota has renewed', async (context) => {
    const { expect } = context;
    const onCodex = (request, { reset }) => itemOf(request) === 'd' && until(() => Date.now() > reset * 1000);
    const agent = { standby: [codex.agent] };
    const { p, server } = await fanOut(context, { agent, seconds: 15, onCodex });
    const { code, json, stderr } = await p.run([], SUBSCRIBED);

    expect(code, stderr).toBe(0);
    const byClaude = doneBy('claude');
    expect(filesOf(p)).toEqual([byClaude, byClaude, doneBy('claude', 'codex'), doneBy('codex'), byClaude, byClaude]);
    expect(answersOf(server)).toEqual(ONCE_EACH);
    expect(server.requests.filter(({ reply }) => reply.status)).toHaveLength(1);
    expect(json.usage.costUsd).toBeCloseTo(billOf(answered(server)), 9);
    const { models } = (await p.pancode(['cost', '--json'])).json;
    for (const name of ['claude', 'codex']) {
      const bill = billOf(answered(server).filter((request) => runtimeOf(request) === name));
      expect(models.find(({ model }) => model === RUNTIMES[name].model).usage.costUsd).toBeCloseTo(bill, 9);
    }
  });

  test('the run says when it will go on, and then does so in the same conversation', async (context) => {
    const { expect } = context;
    const { p, server, quota } = await fanOut(context, { limits: { waitForQuota: '1h' }, seconds: 10 });
    const { id, done } = await startAndWait(p, ['run', 'team.yaml', '--json']);
    const status = await p.pancode(['show', id, '--json']);
    const { code, json, stderr } = await done;

    expect(code, stderr).toBe(0);
    expect(stderr).toContain(iso(quota.reset).slice(11, 19));
    expect(status.stdout).toContain(iso(quota.reset));
    expect(filesOf(p)).toEqual(ITEMS.map(() => doneBy('claude')));
    expect(answersOf(server)).toEqual(ONCE_EACH);
    expect(answered(server)).toHaveLength(3 * ITEMS.length);
    expect(json.usage.costUsd).toBeCloseTo(billOf(answered(server)), 9);
  });

  test('a kill during the wait loses nothing, and nor does a second', async (context) => {
    const { expect } = context;
    const { p, server, quota } = await fanOut(context, { limits: { waitForQuota: '2h' }, seconds: 3600 });
    const id = await killInWait(p, ['run', 'team.yaml']);
    await killInWait(p, ['resume', id]);
    quota.reset = 0;
    const { code, json, stderr } = await p.pancode(['resume', id, '--json'], SUBSCRIBED);

    expect(code, stderr).toBe(0);
    expect(filesOf(p)).toEqual(ITEMS.map(() => doneBy('claude')));
    expect(foundBegun(server)).toEqual(['c']);
    expect(answersOf(server)).toEqual(ONCE_EACH);
    expect(json.usage.costUsd).toBeCloseTo(billOf(answered(server)), 9);
  });

  test('Codex takes over all the items that are under way', async (context) => {
    const { expect } = context;
    const { p, server } = await fanOut(context, { agent: { standby: [codex.agent] }, seconds: 3600, concurrency: 6 });
    const { code, json, stderr } = await p.run([], SUBSCRIBED);

    expect(code, stderr).toBe(0);
    expect(p.read('c.txt')).toBe(doneBy('claude', 'codex'));
    for (const text of filesOf(p)) expect(text).toMatch(/^begun by \w+\nended by \w+\n$/);
    expect(answersOf(server).sort()).toEqual(ONCE_EACH);
    expect(json.usage.costUsd).toBeCloseTo(billOf(answered(server)), 9);
  });
});

describe.concurrent('a retry that another CLI takes over', () => {
  test.for([
    ['claude', 'codex'],
    ['codex', 'claude'],
  ])('from %s to %s has the task, the failure and the files', async ([first, second], context) => {
    const { expect } = context;
    const write = (name) => ({ calls: [RUNTIMES[name].shell(`echo ${name} >> a.txt`)] });
    const scripts = {
      [first]: replies(write(first), 'Done.', () => SPENT[first](inSeconds(3600))),
      [second]: replies(write(second), 'Mended.'),
    };
    const agent = { ...RUNTIMES[first].agent, standby: [RUNTIMES[second].agent] };
    const verify = `grep -q ${second} a.txt || { echo "off by $((6 * 7))"; exit 1; }`;
    const files = {
      'team.yaml': { agents: { w: agent }, steps: [{ agent: 'w', task: 'The task.', verify, retries: 1 }] },
    };
    const handler = (request) => scripts[runtimeOf(request)](request);
    const { p, server } = await realProject(context, [claude, codex], files, handler);
    const { json, stderr } = await p.run([], SUBSCRIBED);

    expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Mended.' });
    expect(server.requests.at(-1).prompt).toMatch(/The task\..*off by 42/s);
    expect(p.read('a.txt')).toBe(`${first}\n${second}\n`);
  });
});

test('Claude Code is told of what its standby did, when it goes on after both were out', async (context) => {
  const scripts = {
    claude: replies({ calls: [claude.shell('echo one >> a.txt')] }, () => SPENT.claude(inSeconds(6)), 'Done.'),
    codex: replies({ calls: [codex.shell('echo two >> a.txt')] }, () => SPENT.codex(inSeconds(3600))),
  };
  const agents = { w: { ...claude.agent, standby: [codex.agent] } };
  const files = { 'team.yaml': { agents, task: 'Work.', limits: { waitForQuota: '1m' } } };
  const handler = (request) => scripts[runtimeOf(request)](request);
  const { p, server } = await realProject(context, [claude, codex], files, handler);
  const { json, stderr } = await p.run([], SUBSCRIBED);

  context.expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Done.' });
  context.expect(p.read('a.txt')).toBe('one\ntwo\n');
  context.expect(server.requests.at(-1).prompt).toContain('Whatever it had changed is in your files');
});

function oneStep(context, name, { agent, team }, ...script) {
  const files = { 'team.yaml': { agents: { w: { ...RUNTIMES[name].agent, ...agent } }, task: 'Work.', ...team } };
  return realProject(context, [RUNTIMES[name]], files, replies(...script));
}

describe.concurrent.for(Object.keys(SPENT))('%s', (name) => {
  const { shell, price } = RUNTIMES[name];
  const options = name === 'claude' ? SUBSCRIBED : {};
  const begin = { calls: [shell('echo begun >> a.txt')], usage };

  test('says when its quota renews, and what it had spent', async (context) => {
    const { expect } = context;
    const reset = inSeconds(7200);
    const { p, server } = await oneStep(context, name, {}, begin, () => SPENT[name](reset));
    const { json, stderr } = await p.run([], options);
    expect(json, stderr).toMatchObject({ status: 'failed', cause: 'quota' });
    expect(Math.abs(Date.parse(json.resetsAt) - reset * 1000)).toBeLessThan(60_000);
    expect(server.requests).toHaveLength(2);
    expect(json.usage.costUsd).toBeCloseTo(costAt(price, usage), 9);
  });

  test('goes on in its conversation after the wait', async (context) => {
    const { expect } = context;
    const team = { limits: { waitForQuota: '1h' } };
    const { p, server } = await oneStep(context, name, { team }, begin, () => SPENT[name](inSeconds(5)), 'Done.');
    const { json, stderr } = await p.run([], options);
    expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Done.' });
    expect(stderr).toContain('waiting for the quota');
    expect(server.requests[2].raw).toContain('echo begun');
    expect(p.read('a.txt')).toBe('begun\n');
    expect(json.usage.costUsd).toBeCloseTo(costAt(price, server.tally), 9);
  });

  // Claude Code prints each part of a reply, so with no part at all it is idle.
  test('is idle only if it can be seen that no reply is coming', async (context) => {
    const slowly = () => sleep(17_000, 'Done.');
    const { p } = await oneStep(context, name, { agent: { idleTimeout: '15s' } }, begin, slowly);
    const { json, stderr } = await p.run();
    context.expect(json, stderr).toMatchObject(name === 'claude' ? { cause: 'timeout' } : { text: 'Done.' });
  });
});

/** OpenCode and Copilot have no setting for fewer retries. */
describe.concurrent.for(Object.keys(SPENT))('%s', (name) => {
  test('gives way to its standby when its provider stays down', { timeout: 240_000 }, async (context) => {
    const agent = { standby: ['spare'] };
    const agents = { w: { ...RUNTIMES[name].agent, ...agent }, spare: { command: 'echo Stood in.' } };
    const { p } = await oneStep(context, name, { team: { agents } }, { status: 500 });
    if (name === 'gemini')
      editSettings(p, '.gemini/settings.json', ({ general }) => Object.assign(general, { maxAttempts: 1 }));
    const { json, stderr } = await p.run([], { env: { CLAUDE_CODE_MAX_RETRIES: '1' } });
    context.expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Stood in.', usage: { inputTokens: 0 } });
  });
});
