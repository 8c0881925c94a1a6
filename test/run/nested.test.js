import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasSandbox, REPO, until } from '../support/project.js';
import { logOf, waitFor, withModel } from '../support/teams.js';
import { billFor, HOLD, held, log, release, resume } from './support.js';

const INNER = { limits: { maxDepth: 3 }, steps: [{ agent: { name: 'inner', tools: ['read'] }, task: 'Work.' }] };
const RUN = 'pancode run inner.yaml';
/** An answer costs a cent and a hundredth, or less if that is all it may. */
const cent = ({ cap }) => ({ text: 'done', usage: { output: Math.min(cap, 1000) } });
const greedy = ({ cap }) => ({ text: 'done', usage: { output: cap } });
const never = ({ closed }) => closed.then(() => 'too late');

const nesting = (team, model, files) => withModel(team, model, { 'inner.yaml': INNER, ...files }, { git: false });
const costOf = async (p, ...args) => (await p.pancode(['cost', ...args, '--json'])).json;
const tallyOf = async (p) => (await costOf(p, 'last')).usage;

describe('a nested run', () => {
  test('shows in the cost of the outer run and its step, and once in the totals', async () => {
    const p = await nesting({ steps: [{ id: 'nest', run: `${RUN}; ${RUN}` }] }, cent);
    const result = await p.run();
    const usage = { inputTokens: 200, outputTokens: 2000, costUsd: 0.0202 };
    expect(result.json.usage).toMatchObject(usage);
    expect((await costOf(p, 'last')).steps).toMatchObject([{ path: 'nest', usage }]);
    const totals = await costOf(p);
    expect(totals).toMatchObject({ usage, agents: [{ agent: 'inner', usage }], models: [{ model: 'mock/m', usage }] });
    expect(totals.runs.map((run) => run.usage.costUsd)).toEqual([0.0101, 0.0101, 0.0202]);
    expect((await costOf(p, totals.runs[0].id)).usage.costUsd).toBe(0.0101);
    expect(readdirSync(p.tmp)).toEqual([]);
  });

  test('shares the ceiling with the runs beside it, at any depth, and with agents', async () => {
    const fan = (run) => ({ each: [1, 2], run });
    const batch = [fan('pancode run middle.yaml'), fan(RUN), { each: [1, 2], ...INNER.steps[0] }];
    const team = { budget: { usd: 0.5 }, limits: { maxDepth: 3, concurrency: 8 }, steps: [{ batch }] };
    const middle = { limits: { maxDepth: 3 }, steps: [fan(RUN)] };
    const p = await nesting(team, greedy, { 'middle.yaml': middle });
    const { code } = await p.run();
    const usage = await tallyOf(p);
    const bill = billFor(p.server.requests);
    expect(code).toBe(4);
    expect(bill).toBeLessThanOrEqual(0.5);
    expect(bill).toBeGreaterThan(0.45);
    expect(usage.costUsd - usage.estimatedUsd).toBeCloseTo(bill, 9);
  });

  test("is held to its step's ceiling, and goes on when that is raised", async () => {
    const team = (usd) => ({ steps: [{ id: 'nest', run: `${RUN}; ${RUN}`, budget: { usd } }] });
    const p = await nesting(team(0.03), greedy);
    const { json } = await p.run();
    expect(json).toMatchObject({ status: 'over-budget', reason: expect.stringContaining('of its budget of $0.03') });
    expect(p.server.requests).toHaveLength(1);
    p.write({ 'team.yaml': team(5) });
    const resumed = await resume(p);
    expect(resumed.json.status).toBe('succeeded');
    expect(resumed.json.usage.costUsd).toBeCloseTo(billFor(p.server.requests), 9);
  });

  test('that passes a ceiling of its own only fails its step', async () => {
    const p = await nesting({ steps: [{ run: `${RUN} --budget 0.0001` }] }, greedy);
    expect((await p.run()).json.status).toBe('failed');
  });

  test.runIf(hasSandbox)('draws on the budget of a sandboxed agent', async () => {
    const agent = { name: 'outer', command: `${RUN}; ${RUN}`, budget: { usd: 0.03 } };
    const p = await withModel({ steps: [{ agent, task: 'Work.' }] }, greedy, { 'inner.yaml': INNER });
    const { json } = await p.run();
    expect(json).toMatchObject({ status: 'over-budget', reason: expect.stringContaining('agent outer has') });
    expect(p.server.requests).toHaveLength(1);
    expect((await tallyOf(p)).knownUsd).toBeCloseTo(billFor(p.server.requests), 9);
  });

  test('draws on the ledger from the library, whatever environment it is given', async () => {
    const program = `import { loadTeam } from ${JSON.stringify(join(REPO, 'dist/index.mjs'))};
      const { PATH, HOME } = process.env;
      await (await loadTeam('inner.yaml')).run(undefined, { env: { PATH, HOME } });`;
    const p = await nesting({ steps: [{ run: 'rm -f "$TMPDIR"/*.sock' }, { run: 'node main.mjs' }] }, cent, {
      'main.mjs': program,
    });
    expect((await p.run()).json).toMatchObject({ status: 'succeeded', usage: { costUsd: 0.0101 } });
  });

  test('that cannot reach the ledger is refused if it could spend', async () => {
    const steps = ['scripts', 'inner'].map((id) => ({ id, run: `PANCODE_LEDGER=none pancode run ${id}.yaml` }));
    const p = await nesting({ steps }, cent, { 'scripts.yaml': { steps: [{ run: log() }] } });
    const { json } = await p.run();
    expect(json).toMatchObject({ status: 'refused', reason: expect.stringContaining('cannot reach the budget') });
    expect(logOf(p)).toEqual(['x']);
    expect(p.server.requests).toEqual([]);
  });

  test('cannot put nonsense in the journal, or take back what it did not spend', async () => {
    const program = `const [ticket, path] = process.env.PANCODE_LEDGER.split('@');
      const usage = (costUsd) => ({ type: 'usage', usage: { inputTokens: 0, outputTokens: 0, costUsd } });
      const lines = [{ type: 'hello', ticket }, usage(-1), usage(0.5), usage('much'), usage(2)];
      require('node:net').connect(path).resume().end(lines.map((line) => JSON.stringify(line) + '\\n').join(''));`;
    const p = await nesting({ steps: [{ run: 'node main.cjs' }] }, cent, { 'main.cjs': program });
    expect((await p.run()).json.usage.costUsd).toBe(0.5);
  });
});

describe('a request in flight counts as spent', () => {
  const first = (model) => {
    let asked = 0;
    return (request) => (asked++ ? cent(request) : model(request));
  };
  const reserved = ({ server }) => (server.requests[0].cap * 10) / 1e6;
  const pidOf = (p) => Number(logOf(p, 'pid')[0]);
  const BACKGROUND = `${RUN} & echo $! > "$TMPDIR/pid"`;

  test('when the nested run is killed, and only once when it is resumed', async () => {
    const p = await nesting({ steps: [{ run: `${BACKGROUND}; wait $! || pancode resume last` }] }, first(never));
    const done = p.run();
    await until(() => p.server.requests.length && pidOf(p));
    process.kill(pidOf(p), 'SIGKILL');
    expect((await done).code).toBe(0);
    const usage = await tallyOf(p);
    expect(usage.estimatedUsd).toBeGreaterThanOrEqual(reserved(p));
    expect(usage.costUsd - usage.estimatedUsd).toBeCloseTo(0.0101, 9);
    expect((await costOf(p)).usage).toEqual(usage);
  });

  test('when the outer run is killed, which stops the nested one', async () => {
    const run = `code=0; ${RUN} > /dev/null 2>&1 || code=$?; ${log('$code')}`;
    const p = await nesting({ steps: [{ run }] }, first(never));
    const { child, done } = p.start(['run', 'team.yaml']);
    await until(() => p.server.requests.length);
    child.kill('SIGKILL');
    await done;
    await until(() => logOf(p).length);
    expect(logOf(p)).toEqual(['130']);
    expect((await resume(p)).json.team).toBe('team');
    const usage = await tallyOf(p);
    expect(usage.estimatedUsd).toBeGreaterThanOrEqual(reserved(p));
    expect(usage.costUsd - usage.estimatedUsd).toBeCloseTo(0.0101, 9);
    expect(readdirSync(p.tmp).filter((name) => name.endsWith('.sock'))).toEqual([]);
  });

  test.runIf(process.platform === 'linux')('when the nested run outlives its step, which stops it', async () => {
    const escaped = `PANCODE_TREE= setsid bash -c '${RUN}; ${log('$?')}' > /dev/null 2>&1 &`;
    const p = await nesting({ steps: [{ run: `${escaped} ${waitFor('asked')}` }, { run: HOLD }] }, never);
    const done = p.run();
    await until(() => p.server.requests.length);
    writeFileSync(join(p.tmp, 'asked'), '');
    await held(p);
    await until(() => logOf(p).length);
    release(p);
    expect(logOf(p)).toEqual(['130']);
    await done;
    expect((await tallyOf(p)).estimatedUsd).toBeGreaterThanOrEqual(reserved(p));
  });
});

test('a cached step starts no nested run, and a nested run that is resumed by hand pays for itself', async () => {
  const inner = {
    steps: [INNER.steps[0], { approve: 'More?' }, INNER.steps[0]].map((step, at) => ({ id: `s${at}`, ...step })),
  };
  const p = await withModel({ steps: [{ run: `${RUN} || true`, cache: true }] }, cent, { 'inner.yaml': inner });
  expect((await p.run()).json.usage.costUsd).toBe(0.0101);
  const [{ id }] = (await costOf(p)).runs;
  expect((await p.pancode(['resume', id, '--approve', '--json'])).json.usage.costUsd).toBe(0.0202);
  expect((await p.run()).json.usage.costUsd).toBe(0);
  expect((await costOf(p)).usage.costUsd).toBe(0.0202);
});
