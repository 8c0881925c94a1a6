// Many api agents at once, three turns each, against a model that takes 200 ms a reply: node test/bench/api.mjs [AGENTS]
import { setTimeout as sleep } from 'node:timers/promises';
import { modelServer } from '../support/model-server.js';
import setup from '../support/setup.js';

const tearDown = setup();
const { project } = await import('../support/project.js');
const [AGENTS, TURNS, REPLY_MS] = [Number(process.argv[2] ?? 200), 3, 200];

const server = await modelServer(async ({ results }) => {
  await sleep(REPLY_MS);
  return results.length + 1 < TURNS ? { calls: [{ name: 'read', input: { path: 'team.yaml' } }] } : 'Done.';
});

const PROBE = `process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())));`;
for (const protocol of ['anthropic', 'openai', 'responses', 'google']) {
  const team = {
    budget: { usd: 1000 },
    limits: { concurrency: AGENTS },
    defaults: { model: 'mock/m1' },
    providers: { mock: { protocol, baseUrl: server.url, price: { input: 3, output: 15 } } },
    steps: [{ agent: 'scout', task: 'Look at part {{item}}.', each: [...Array(AGENTS).keys()] }],
  };
  const p = project({ 'team.yaml': team, 'probe.cjs': PROBE });
  const started = performance.now();
  const { code, stderr } = await p.run(['--quiet'], { env: { NODE_OPTIONS: '--require ./probe.cjs' } });
  const seconds = (performance.now() - started) / 1000;
  if (code !== 0) throw new Error(stderr);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr);
  const figures = [
    `${seconds.toFixed(2)} s (ideal ${(TURNS * REPLY_MS) / 1000})`,
    `${((userCPUTime + systemCPUTime) / 1e6).toFixed(2)} s of CPU`,
    `${Math.round(maxRSS / 1024)} MiB`,
  ];
  console.log(`${protocol}: ${figures.join(', ')}`);
}
await server.close();
tearDown();
