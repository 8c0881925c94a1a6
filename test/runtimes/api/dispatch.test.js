import { expect, test } from 'vitest';
import { apiProject, call, calling, shown, toolNames } from '../../support/api.js';
import { until } from '../../support/project.js';

const agent = { readonly: true, tools: ['dispatch'] };
const dispatch = (task, name = 'worker') => call('dispatch_agent', { task, agent: name });

test('eight agents that all dispatch finish at concurrency 8, and a third level is told why it is refused', async () => {
  const p = await apiProject(
    async ({ prompt, results }) => {
      if (results.length) return `${prompt} heard: ${results[0].text}`;
      await until(() => p.server.requests.length >= 8);
      return { calls: [dispatch(`below ${prompt}`)] };
    },
    {
      agent,
      team: {
        limits: { concurrency: 8 },
        steps: Array.from({ length: 8 }, (_, n) => ({ agent: 'worker', task: `task ${n}`, needs: [] })),
      },
    },
  );
  const { code, json } = await p.run();
  expect(code).toBe(0);
  expect(toolNames(p.server.requests[0])).toEqual(['dispatch_agent', 'batch_dispatch', 'dispatch_chain']);
  expect(json.text).toMatch(/^task (\d) heard: below task \1 heard: Error: refused.*maxDepth/s);
  expect(p.server.requests).toHaveLength(32);
  expect(json.usage.inputTokens).toBe(p.server.tally.input);
});

test('a batch and a chain give their answers, and a read-only agent cannot dispatch a writer', async () => {
  const pairs = ['one', 'two'].map((task) => ({ task, agent: 'scout' }));
  const lead = calling([
    call('batch_dispatch', { tasks: pairs }),
    call('dispatch_chain', { steps: pairs }),
    dispatch('Edit.', 'dev'),
  ]);
  const p = await apiProject((request) => (request.prompt === 'Do it.' ? lead(request) : `Saw <${request.prompt}>`), {
    agent,
  });
  expect((await p.run()).code).toBe(0);
  const [batch, chain, refused] = shown(p);
  expect(batch).toMatch(/Saw <one>.*Saw <two>/s);
  expect(chain).toMatch(/Saw <two.*Saw <one>/s);
  expect(refused).toMatch(/^Error: refused.*dev/s);
});
