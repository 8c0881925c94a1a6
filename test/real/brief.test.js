import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { promptCache, sonnetBill } from '../support/protocols/anthropic-cache.js';
import { RUNTIMES, realProject } from './support.js';

const GUIDE = 'Give each export a type. '.repeat(1280).trim();

async function fanOut(context, form) {
  const team = {
    agents: { worker: { ...RUNTIMES.claude.agent, instructions: 'Work.' } },
    steps: [
      { id: 'guide', run: 'cat guide.txt' },
      { each: ['alpha.js', 'src/b.js', 'lib/deep/c.js'], agent: 'worker', task: '{{item}} is to be ported.', ...form },
    ],
  };
  const cache = promptCache();
  const files = { 'team.yaml': team, 'guide.txt': GUIDE };
  const { p, server } = await realProject(context, [RUNTIMES.claude], files, async ({ body }) => {
    const { usage, begin } = cache(body);
    await sleep(500);
    begin();
    return { text: 'Done.', usage };
  });
  const { code, json, stderr } = await p.run();
  context.expect(code, stderr).toBe(0);
  return { server, cache, json };
}

test('Claude Code has plain context in its message, and never in its system prompt', async (context) => {
  const { server } = await fanOut(context, {});
  const where = server.requests.map(({ system, prompt }) => [system.includes(GUIDE), prompt.includes(GUIDE)]);
  context.expect(where).toEqual(Array(3).fill([false, true]));
});

test('Claude Code has a brief in the cached prefix of every item', async (context) => {
  const { expect } = context;
  const { server, cache, json } = await fanOut(context, { brief: '{{steps.guide.output}}' });
  const [first, ...others] = server.requests;
  expect(others).toHaveLength(2);
  expect(first.system).toContain(GUIDE);
  expect(first.prompt).not.toContain(GUIDE);
  const { cached: throughSystem } = cache({ ...first.body, messages: [] }).usage;
  expect(throughSystem).toBeGreaterThan(GUIDE.length / 4);
  for (const { system, reply } of others) {
    expect(system).toBe(first.system);
    expect(reply.usage.cached).toBe(throughSystem);
  }
  const uncached = sonnetBill({ ...server.tally, cached: 0, cacheWrite: 0 });
  expect(json.usage.savedUsd).toBeCloseTo(uncached - sonnetBill(server.tally), 6);
});
