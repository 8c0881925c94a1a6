import { expect, onTestFinished, test } from 'vitest';
import { stopper } from '../../src/core/signals.ts';
import { Journal } from '../../src/journal/journal.ts';
import { openJobBudget } from '../../src/models/job-budget.ts';
import { Account } from '../../src/models/ledger.ts';
import { parseAddress } from '../../src/policy/nesting.ts';
import { OuterLedger } from '../../src/run/nested/outer.ts';
import { LedgerServer } from '../../src/run/nested/server.ts';

const usd = (amount) => ({ usd: amount, tokens: 0 });

/** A run with one job, whose holds and usage go to its journal. */
function runOn(account, journal = Journal.create({ root: '/', team: 't', mask: (text) => text, persist: false })) {
  const { signal } = stopper();
  const onHold = (hold, amount) => journal.append({ type: 'hold', path: 'job', hold, amount });
  const onUsage = (usage) => journal.append({ type: 'usage', path: 'job', usage });
  const budget = openJobBudget({ account, signal, workers: 1, onHold, onUsage });
  return { journal, context: { path: 'job', account, signal, budget } };
}

/** Runs `work` as the job of a run that is nested in one with a dollar, and gives its answer. */
function nested(work) {
  const outer = runOn(new Account({ usd: 1 }, { owner: 'the outer run' }));
  const server = new LedgerServer(outer.journal.state, (event) => outer.journal.append(event));
  onTestFinished(() => server.close());
  return server.serve(async (_, { ledger }) => {
    const top = new Account({}, { owner: 'nobody' });
    const { journal } = runOn(top);
    const link = await OuterLedger.open(parseAddress(ledger), top, journal, stopper());
    const execute = link.guard((_job, context) => work(context, outer.context));
    return execute({}, runOn(link.account, journal).context).finally(() => link.close());
  })({}, outer.context);
}

const request = (most, least = most) => ({ fixed: usd(0), unit: usd(0.01), most, enough: least, least });

test('a hold that the outer run has just taken is not given twice', async () => {
  const cap = await nested(async ({ budget }, outer) => {
    const asked = budget.holdRequest(request(90, 10));
    outer.account.hold(undefined, usd(0.695));
    return (await asked).cap;
  });
  expect(cap).toBe(30);
});

test('a job whose share grows into money that has just gone is ended', async () => {
  const answer = await nested(async ({ budget, signal }, outer) => {
    const { hold } = await budget.holdShare();
    outer.account.spend(usd(0.39));
    hold.charge({ inputTokens: 0, outputTokens: 0, costUsd: 0.6 });
    await new Promise((ended) => signal.addEventListener('abort', ended));
    return { status: 'failed' };
  });
  expect(answer.status).toBe('over-budget');
});

test('a nested run does not wait for what the agent that started it holds', async () => {
  const held = await nested(async ({ budget }, outer) => {
    await outer.budget.holdRequest(request(90));
    return budget.holdRequest(request(20));
  });
  expect(held.reason).toContain('has $0.1 left');
});
