import { expect, test } from 'vitest';
import { end, entriesOf, finish, session, start, usage } from '../journal/support.js';
import { apiProject } from '../support/api.js';
import { project } from '../support/project.js';

const lines = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');
const journal = (id) => `.pancode/runs/${id}/journal.jsonl`;

/** A run that starts at `from` and takes `seconds`. */
function stored(id, from, seconds, status, cost = 1) {
  const events = [session('a'), start('a'), usage('a', cost), end('a'), finish(status)];
  const timed = events.map((event, at) => ({ ...event, time: at ? from + seconds * 1000 : from }));
  return { [journal(id)]: lines(entriesOf(timed, { from })) };
}

test('with no runs the lists are empty, and nothing is written', async () => {
  const p = project({}, { git: false });
  expect((await p.pancode(['runs', '--json'])).json).toEqual([]);
  expect((await p.pancode(['metrics', '--json'])).json).toMatchObject({ runs: 0, successRate: null, p50Ms: null });
  expect(await p.pancode(['show', 'last'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no runs') });
  expect((await p.pancode(['runs', '--limit', 'few'])).code).toBe(2);
  expect(p.exists('.pancode')).toBe(false);
});

test('an empty .git folder above does not make a project of its own', async () => {
  const p = project(stored('abc', 1000, 1, 'failed'), { git: false });
  p.sh('mkdir .git sub');
  expect((await p.pancode(['runs', '--json'], { cwd: 'sub' })).json).toEqual([]);
});

test('runs are listed newest first, a damaged one hides no other, and the index follows the journals', async () => {
  const p = project({ 'sub/file': '' });
  p.write({
    ...stored('abc', 3000, 1, 'failed'),
    ...stored('abd', 9000, 1, 'succeeded'),
    [journal('bad')]: '{\n',
    '.pancode/runs/stray': '',
  });
  const list = async () =>
    (await p.pancode(['runs', '--json'], { cwd: 'sub' })).json.map(({ id, status }) => `${id} ${status}`);
  expect(await list()).toEqual(['bad damaged', 'abd succeeded', 'abc failed']);
  expect(p.git('status', '--porcelain', '-uall')).not.toContain('index');
  expect((await p.pancode(['show', 'bad'])).stderr).toMatch(/damaged at line 1/);

  p.sh('rm -r .pancode/runs/bad');
  p.write(stored('abc', 3000, 1, 'over-budget'));
  expect(await list()).toEqual(['abd succeeded', 'abc over-budget']);
  p.sh('for file in .pancode/runs/.index/*; do echo "[1" > $file; done');
  expect(await list()).toEqual(['abd succeeded', 'abc over-budget']);

  expect((await p.pancode(['show', 'last', '--json'])).json.id).toBe('abd');
  expect(await p.pancode(['stoprun', 'ab'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/ambiguous.*abc, abd/),
  });
  expect(await p.pancode(['show', '../runs/abc'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no run has'),
  });
  expect((await p.pancode(['runs', '--limit', '1'])).stdout).toMatch(/^ID .*\nabd +succeeded .*\$1.00\n… and 1 more/);
});

test('metrics leave out runs that have no outcome yet, and unknown cost stays unknown', async () => {
  const runs = Array.from({ length: 20 }, (_, at) =>
    stored(`r${at}`, 1000 + at, at + 1, at < 15 ? 'succeeded' : 'failed'),
  );
  const p = project(Object.assign({}, ...runs, stored('waits', 5000, 999, 'paused', null)), { git: false });
  expect((await p.pancode(['metrics', '--json'])).json).toMatchObject({
    runs: 21,
    statuses: { succeeded: 15, failed: 5, paused: 1 },
    successRate: 0.75,
    p50Ms: 10_000,
    p95Ms: 19_000,
    usage: { costUsd: null, knownUsd: 20 },
  });
  expect((await p.pancode(['metrics'])).stdout).toMatch(/team +21 +75% +10.0s +19.0s +\$20.00 \+ unknown/);
  expect((await p.pancode(['cost'])).stdout).toMatch(/waits team .* unknown\n/);
});

test("cost agrees with the server's tally, failed attempts included, and batches counts the items", async () => {
  const steps = [
    { id: 'fan', each: ['a', 'b', 'c'], agent: 'worker', task: 'Item {{item}}', allowFailure: true, retries: 1 },
    { id: 'pair', batch: [{ id: 'ask', agent: 'other', task: 'Ask' }, { run: 'true' }] },
  ];
  const agents = { worker: { readonly: true }, other: { readonly: true, model: 'mock/m2' } };
  const reply = ({ prompt }) => ({
    text: 'Done.',
    usage: { input: 1000, cached: 200, output: 50 },
    finish: prompt.includes('Item b') && !prompt.includes('Ask') ? 'length' : 'stop',
  });
  const p = await apiProject(reply, { team: { agents, steps }, git: false });
  expect((await p.run()).code).toBe(0);

  const { input, output, cached, requests } = p.server.tally;
  const { json } = await p.pancode(['cost', 'last', '--json']);
  expect(requests).toBe(5);
  expect(json.usage).toMatchObject({ inputTokens: input, outputTokens: output, cachedTokens: cached });
  for (const parts of [json.runs, json.steps, json.agents, json.models]) {
    expect(parts.reduce((sum, { usage }) => sum + usage.costUsd, 0)).toBeCloseTo((input + 2 * output) / 1e6, 9);
  }
  expect(json.steps[0]).toMatchObject({ path: 'fan[b]', usage: { inputTokens: 2000 } });
  expect(json.models.map(({ model }) => model)).toEqual(['mock/m1', 'mock/m2']);
  expect((await p.pancode(['batches', '--json'])).json).toMatchObject([
    { path: 'fan', kind: 'each', total: 3, counts: { succeeded: 2, failed: 1 } },
    { path: 'pair', kind: 'batch', total: 2, counts: { succeeded: 2 } },
  ]);
  expect((await p.pancode(['batches', 'last'])).stdout).toMatch(/fan +failed .* 3 +2 succeeded, 1 failed/);
});
