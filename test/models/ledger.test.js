import { setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openJobBudget } from '../../src/models/job-budget.ts';
import { Account } from '../../src/models/ledger.ts';
import { stepsOf, withModel } from '../support/teams.js';

const PRICE = 0.001;
const request = fc.record({
  input: fc.integer({ min: 1, max: 300 }),
  most: fc.integer({ min: 1, max: 500 }),
  used: fc.double({ min: 0, max: 1, noNaN: true }),
  fate: fc.constantFrom('billed', 'billed', 'error', 'lost', 'share'),
  ticks: fc.nat(4),
});
const { step } = fc.letrec((tie) => ({
  step: fc.record({
    usd: fc.option(fc.double({ min: 0, max: 3, noNaN: true }), { nil: undefined }),
    tokens: fc.option(fc.nat(3000), { nil: undefined }),
    requests: fc.array(request, { maxLength: 6 }),
    inner: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie('step'), { maxLength: 4 })),
  }),
}));

/** Spends as a step would, beside the steps inside it. Gives the tokens that all of them were billed. */
async function spend({ usd, tokens, requests, inner }, parent) {
  const account = new Account({ usd, tokens }, { owner: 'a step', parent });
  const inside = Promise.all(inner.map((child) => spend(child, account)));
  let billed = 0;
  const onUsage = ({ inputTokens, outputTokens }) => {
    billed += inputTokens + outputTokens;
  };
  const budget = openJobBudget({ account, signal: new AbortController().signal, workers: 4, onHold() {}, onUsage });
  for (const { input, most, used, fate, ticks } of requests) {
    const worstCase = {
      fixed: { usd: input * PRICE, tokens: input },
      unit: { usd: PRICE, tokens: 1 },
      most,
      enough: Math.ceil(most / 2),
      least: 1,
    };
    const { hold, cap } = await (fate === 'share' ? budget.holdShare() : budget.holdRequest(worstCase));
    if (!hold) continue;
    for (let n = 0; n < ticks; n++) await tick();
    const allowed = Math.min(hold.amount.tokens, hold.amount.usd / PRICE, input + (cap ?? most));
    const count = Math.floor(allowed * used);
    if (fate === 'billed' || fate === 'share')
      hold.charge({ inputTokens: count, outputTokens: 0, costUsd: count * PRICE });
    hold.close({ lost: fate === 'lost' });
  }
  const total = (await inside).reduce((a, b) => a + b, billed);
  expect(total).toBeLessThanOrEqual(Math.min(tokens ?? Infinity, (usd ?? Infinity) / PRICE + 1e-6));
  expect(account.holds).toBe(0);
  return total;
}

test('no ceiling is crossed, and nobody waits for ever, whatever the nesting, failures and lost replies', async () => {
  await fc.assert(
    fc.asyncProperty(step, async (top) => void (await spend(top))),
    { seed: 11, numRuns: 300 },
  );
});

const costly = ({ cap }) => ({ text: 'done', usage: { input: 100, output: Math.min(cap, 1000) } });

test("a step's budget covers its rounds, and the run goes on with independent work", async () => {
  const loop = { id: 'loop', agent: 'scout', task: 't', until: 'false', maxRounds: 50, budget: { usd: 0.05 } };
  const p = await withModel(
    { steps: [loop, { id: 'free', agent: 'scout', task: 't', needs: [] }] },
    costly,
    {},
    { git: false },
  );
  const result = await p.run();
  expect([result.code, stepsOf(result).free.status]).toEqual([4, 'succeeded']);
  expect(result.json.reason).toMatch(/step loop has .* of its budget of \$0\.05/);
  expect(result.json.usage.costUsd).toBeLessThanOrEqual(0.05 + 0.0101);
});

test('spend is carried over a resume, and --budget is the new total', async () => {
  const steps = [{ each: [1, 2, 3, 4, 5, 6], concurrency: 1, agent: 'scout', task: 'Item {{item}}' }];
  const p = await withModel({ steps }, costly, {}, { git: false });
  expect((await p.run(['--budget', '0.03'])).code).toBe(4);
  const asked = p.server.requests.length;
  expect([(await p.pancode(['resume', 'last'])).code, p.server.requests.length]).toEqual([4, asked]);
  const { json } = await p.pancode(['resume', 'last', '--budget', '1', '--json']);
  expect([json.status, p.server.requests.length]).toEqual(['succeeded', 6]);
  expect(json.usage.costUsd).toBeCloseTo((p.server.tally.input + p.server.tally.output * 10) / 1e6, 9);
});
