import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { HOLD, held, interrupt, release, resume } from '../run/support.js';
import { apiProject } from '../support/api.js';
import { until } from '../support/project.js';
import { withTeam } from '../support/teams.js';

const plain = { git: false };
const data = async (p, ...args) => (await p.pancode([...args, '--json'])).json;

describe('after a kill', () => {
  async function costs(p) {
    const [show, runs, cost] = [await data(p, 'show', 'last'), await data(p, 'runs'), await data(p, 'cost')];
    return [show, runs[0], cost].map(({ usage }) => usage.costUsd);
  }

  async function commandAgent() {
    const p = withTeam({ steps: [{ agent: { command: HOLD }, task: 'Work.' }] }, {}, plain);
    await interrupt(p);
    return p;
  }

  async function unpricedModel() {
    const silent = ({ closed }) => closed.then(() => ({ status: 500 }));
    const p = await apiProject(silent, { provider: { price: undefined }, ...plain });
    const { child, done } = p.start(['run', 'team.yaml']);
    await until(() => p.server.requests.length);
    child.kill('SIGKILL');
    await done;
    return p;
  }

  test.each([
    ['a command agent', commandAgent],
    ['a model with no price', unpricedModel],
  ])('the cost of %s that was at work is unknown, after a resume too', async (_, killed) => {
    const p = await killed();
    expect(await costs(p)).toEqual([null, null, null]);
    p.write({ 'team.yaml': { steps: [{ run: 'true' }] } });
    expect((await resume(p)).json).toMatchObject({ status: 'succeeded', usage: { costUsd: null } });
    expect(await costs(p)).toEqual([null, null, null]);
  });

  test('a script that was at work has cost nothing', async () => {
    const p = withTeam({ steps: [{ run: HOLD }] }, {}, plain);
    await interrupt(p);
    expect(await costs(p)).toEqual([0, 0, 0]);
  });

  test("the run's clock stands still", async () => {
    const p = await commandAgent();
    const { durationMs } = await data(p, 'show', 'last');
    expect((await data(p, 'runs'))[0].durationMs).toBe(durationMs);
  });
});

describe("a live run's time is counted up to now", () => {
  const seconds = (text, pattern) => Number(pattern.exec(text)?.[1] ?? 0) * 1000;

  test.each([
    ['show', async (p) => (await data(p, 'show', 'last')).durationMs],
    [
      'show, for the step',
      async (p) => seconds((await p.pancode(['show', 'last'])).stdout, /slow running · ([\d.]+)s/),
    ],
    ['runs', async (p) => (await data(p, 'runs'))[0].durationMs],
    [
      'report',
      async (p) => seconds((await p.pancode(['report', 'last', '-o', '-'])).stdout, /<dt>Time<\/dt><dd>([\d.]+)s/),
    ],
  ])('in %s', async (_, timeIn) => {
    const p = withTeam({ steps: [{ id: 'slow', run: HOLD }] }, {}, plain);
    const launched = Date.now();
    const done = p.run();
    onTestFinished(async () => {
      release(p);
      await done;
    });
    await held(p);
    const begun = Date.now();
    // This fills the index of runs, which must not keep the time.
    await Promise.all([data(p, 'runs'), sleep(1100)]);
    const asked = Date.now();
    const shown = await timeIn(p);
    // Text gives tenths of a second.
    expect(shown).toBeGreaterThanOrEqual(asked - begun - 100);
    expect(shown).toBeLessThanOrEqual(Date.now() - launched + 100);
  });
});
