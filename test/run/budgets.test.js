import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { logOf, withModel, withTeam } from '../support/teams.js';
import { log, resume } from './support.js';

const plain = { git: false };

describe('a budget is not renewed', () => {
  /** One answer uses up any small budget. */
  const greedy = ({ cap }) => ({ text: 'done', usage: { output: cap } });
  const step = (owner, budget, agent = { tools: ['read'] }) => ({
    agent: { ...agent, ...(owner === 'agent' && { budget }) },
    task: 'Work.',
    ...(owner === 'step' && { budget }),
  });

  test.each([
    ['step', { usd: 0.03 }],
    ['agent', { tokens: 4000 }],
  ])('when the chain around it is retried: %s, %j', async (owner, budget) => {
    const steps = [{ chain: [step(owner, budget), { run: 'false' }], retries: 2 }];
    const p = await withModel({ steps }, greedy, {}, plain);
    expect([(await p.run()).json.status, p.server.requests.length]).toEqual(['over-budget', 1]);
  });

  test.each(['step', 'agent'])('when the chain around it is retried: %s, time', async (owner) => {
    const chain = [step(owner, { time: '1s' }, { command: 'sleep 0.3' }), { run: 'false' }];
    expect((await withTeam({ steps: [{ chain, retries: 4 }] }, {}, plain).run()).json.status).toBe('over-budget');
  });

  test("when a sub-team is retried: the team's own", async () => {
    const sub = { budget: { usd: 0.03 }, steps: [step(), { run: 'false' }] };
    const p = await withModel({ steps: [{ team: 'sub.yaml', retries: 2 }] }, greedy, { 'sub.yaml': sub }, plain);
    expect([(await p.run()).json.status, p.server.requests.length]).toEqual(['over-budget', 1]);
  });

  test('on a revision: cost', async () => {
    const p = await withModel({ steps: [step('agent', { usd: 0.03 }), { approve: 'Good?' }] }, greedy, {}, plain);
    expect((await p.run()).json.status).toBe('paused');
    expect([(await resume(p, '--revise', 'More.')).json.status, p.server.requests.length]).toEqual(['over-budget', 1]);
  });

  test('on a revision: time', async () => {
    const command = `if grep -q More; then sleep 2.2; ${log('revised')}; else sleep 1; fi`;
    const p = withTeam({ steps: [step('step', { time: '3s' }, { command }), { approve: 'Good?' }] }, {}, plain);
    expect((await p.run()).json.status).toBe('paused');
    expect([(await resume(p, '--revise', 'More.')).json.status, logOf(p)]).toEqual(['over-budget', []]);
  });
});

test('each item has the whole budget of its step', async () => {
  const steps = [{ each: ['a', 'b'], agent: { tools: ['read'] }, task: '{{item}}', budget: { usd: 0.03 } }];
  const p = await withModel({ steps }, ({ cap }) => ({ text: 'done', usage: { output: cap } }), {}, plain);
  expect([(await p.run()).json.status, p.server.requests.length]).toEqual(['succeeded', 2]);
});

describe.each([
  ['a resolver', { isolate: true, onConflict: 'second' }, 'both\n'],
  ['a judge', { bestOf: 2, judge: 'second' }, 'work\n'],
])('%s', (_, keys, settled) => {
  const write = (content) => ({ calls: [{ name: 'write', input: { path: 'a', content } }] });
  const isSecond = ({ system }) => system.includes('<second>');

  /** Gives the run's status, the file, and the most that each request of the resolver or judge could have cost. */
  async function play({ worker, second, step, slow }) {
    const agents = {
      worker: { tools: ['write'], budget: worker },
      second: { instructions: '<second>', budget: second },
    };
    const steps = [{ agent: 'worker', task: 'Work.', budget: step, ...keys }];
    const model = async (request) => {
      const first = request.results.length === 0;
      if (isSecond(request)) {
        if (slow && first) await Promise.race([request.closed, sleep(4000)]);
        return keys.onConflict && first ? write('both\n') : '{"attempt": 1}';
      }
      if (keys.onConflict) p.write({ a: 'mine\n' });
      return first ? write('work\n') : 'done';
    };
    const p = await withModel({ agents, steps }, model, { a: 'mine at first\n' });
    const { json } = await p.run();
    const worst = p.server.requests.filter(isSecond).map(({ cap }) => (cap * 10) / 1e6);
    return { status: json.status, file: p.read('a'), worst };
  }

  test('is held to its own budget', async () => {
    const second = { usd: 0.0001 };
    expect(await play({ second })).toEqual({ status: 'over-budget', file: expect.stringMatching(/^mine/), worst: [] });
  });

  test('is held to its own time', async () => {
    const { status, file } = await play({ second: { time: '300ms' }, slow: true });
    expect([status, file]).toEqual(['over-budget', expect.stringMatching(/^mine/)]);
  });

  test("is held to the step's budget, though its own is larger", async () => {
    const { status, file, worst } = await play({ step: { usd: 0.04 }, second: { usd: 5 } });
    expect([status, file]).toEqual(['succeeded', settled]);
    expect(Math.max(...worst)).toBeLessThan(0.04);
  });

  test("is not held to the worker's budget", async () => {
    const { status, file, worst } = await play({ worker: { usd: 0.04 } });
    expect([status, file]).toEqual(['succeeded', settled]);
    expect(Math.min(...worst)).toBeGreaterThan(0.04);
  });
});
