import { delimiter } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { billFor } from '../run/support.js';
import { modelServer } from '../support/model-server.js';
import { CLI } from '../support/project.js';
import { withModel } from '../support/teams.js';
import { BIN, CLIS, configure } from './clis.js';

test.each(['claude', 'codex'])('a run that %s starts from its shell draws on the outer ledger', async (runtime) => {
  const cli = CLIS[runtime];
  // A login shell has a PATH of its own.
  const run = `${process.execPath} ${CLI} run inner.yaml`;
  const call = cli.shell(`${run}; ${run}; echo "exit=$?"`);
  const wait = runtime === 'codex' ? { yield_time_ms: 30_000 } : {};
  const server = await modelServer(({ results }) =>
    results.length ? results[0].text : { calls: [{ ...call, input: { ...call.input, ...wait } }] },
  );
  onTestFinished(() => server.close());
  const agent = { name: 'outer', runtime, model: cli.model };
  const team = { budget: { usd: 5 }, steps: [{ agent, task: 'Work.' }] };
  const inner = { steps: [{ agent: { name: 'inner', runtime: 'api', tools: ['read'] }, task: 'Work.' }] };
  const p = await withModel(team, () => ({ text: 'done', usage: { output: 1000 } }), { 'inner.yaml': inner });
  Object.assign(p.env, configure(cli, p.home, server.url), { PATH: BIN + delimiter + p.env.PATH });

  const { json } = await p.run();
  expect(json).toMatchObject({ status: 'succeeded', text: expect.stringContaining('exit=0') });
  const { agents } = (await p.pancode(['cost', 'last', '--json'])).json;
  expect(p.server.requests).toHaveLength(2);
  expect(agents.find(({ agent }) => agent === 'inner').usage.costUsd).toBeCloseTo(billFor(p.server.requests), 9);
});
