import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bindInputs, bindTask } from '../../src/plan/bind.ts';
import { dispatchTeam, exploreTeam } from '../../src/plan/dispatch.ts';
import { overlapping } from '../../src/plan/graph.ts';
import { planTeam } from '../../src/plan/index.ts';
import { agentsOf } from '../../src/plan/walk.ts';
import { field, mistakes, plan } from '../support/plan.js';
import { project } from '../support/project.js';

const fromObject = (team, options) => planTeam(team, { cwd: project({}, { git: false }).dir, ...options });

describe('edges', () => {
  test('come from order, needs and references, and join siblings only', () => {
    const planned = plan(`
steps:
  - { id: a, run: ls }
  - id: group
    needs: []
    batch:
      - { id: b, run: cat, stdin: "{{steps.a.output}}" }
      - { id: c, run: ls }
      - { id: d, run: ls, if: steps.c.ok }
  - { id: e, run: ls, needs: [] }
  - { id: f, agent: scout, task: "{{steps.b.output}}" }
  - { id: g, agent: scout, needs: [c, a], env: { X: "{{steps.e.output}}" } }`);
    expect(field(planned, 'needs')).toEqual({
      a: [],
      group: ['a'],
      b: [],
      c: [],
      d: ['c'],
      e: [],
      f: ['e', 'group'],
      g: ['group', 'a', 'e'],
    });
    expect(field(planned, 'follows')).toMatchObject({ group: [], d: [], f: ['e'], g: ['group', 'a'] });
    expect(field(planned, 'context')).toMatchObject({ f: false, g: true });
  });

  test('a step is beside another exactly when neither waits for the other', () => {
    fc.assert(
      fc.property(fc.array(fc.array(fc.nat(), { maxLength: 3 }), { maxLength: 8 }), (picks) => {
        const nodes = picks.map((list, i) => ({
          id: `${i}`,
          needs: i ? [...new Set(list.map((n) => `${n % i}`))] : [],
        }));
        const waits = (a, b) => a === b || a.needs.some((id) => waits(nodes[id], b));
        const beside = nodes.filter((a) => nodes.some((b) => !waits(a, b) && !waits(b, a)));
        expect(overlapping(nodes.toReversed())).toEqual(new Set(beside));
      }),
      { seed: 5, numRuns: 300 },
    );
  });

  test('a chain of 20,000 steps is planned, and a cycle through all of them is found', () => {
    const steps = Array.from({ length: 20_000 }, () => ({ run: 'true' }));
    expect(fromObject({ steps }).steps.at(-1)).toMatchObject({
      id: 'run-20000',
      needs: ['run-19999'],
      parallel: false,
    });
    steps[0].needs = ['run-20000'];
    expect(() => fromObject({ steps })).toThrow(/cycle: run -> run-20000 -> .* -> … -> .* -> run-2 -> run;/);
  });
});

test('isolation follows from what can run beside a writer', () => {
  const planned = plan(
    `
steps:
  - { id: alone, agent: dev }
  - { id: verified, run: ls, verify: ls }
  - { id: scoped, agent: { extends: dev, scope: src/** } }
  - { id: items, agent: dev, each: [a, b] }
  - { id: in-turn, agent: dev, each: [a, b], concurrency: 1 }
  - { id: best, agent: dev, bestOf: 2 }
  - id: group
    onConflict: builder
    batch:
      - { id: writer, agent: dev }
      - { id: reader, agent: scout }
      - { id: script, run: ls }
      - { id: opted-out, agent: dev, isolate: false }
      - { id: own-tree, isolate: true, onConflict: retry, chain: [{ id: inside, agent: dev }] }
      - { id: sub, team: sub.yaml }
  - { id: sub-alone, team: sub.yaml }`,
    { 'sub.yaml': { agents: ['dev'] } },
  );
  const isolated = Object.entries(field(planned, 'isolate')).filter(([, value]) => value);
  expect(Object.fromEntries(isolated)).toEqual({
    alone: 'writer',
    'in-turn': 'writer',
    inside: 'writer',
    verified: 'implied',
    scoped: 'implied',
    items: 'implied',
    best: 'written',
    writer: 'implied',
    'own-tree': 'written',
  });
  expect(field(planned, 'parallel')).toMatchObject({ alone: false, 'in-turn': false, best: true, inside: true });
  expect(field(planned, 'onConflict')).toMatchObject({
    writer: { name: 'builder' },
    reader: 'fail',
    'own-tree': 'retry',
  });
  const { sub, 'sub-alone': alone } = field(planned, 'plan');
  expect([sub.steps[0].isolate, alone.steps[0].isolate]).toEqual(['implied', 'writer']);
});

test('a team that uses the language fully has no mistake', () => {
  const team = `
inputs:
  max-size: { default: 2 }
  extra: { type: object, default: {} }
steps:
  - { id: sort-it, agent: scout, output: shape.json }
  - id: fan
    each: steps.sort-it.output.parts.filter(p, p.size <= inputs.max-size && p.kind in ["a", "b"])
    agent: dev
    template: templates/task.hbs
  - id: loop
    if: size(steps.fan.output) == 1 || steps.fan.output[0].contains("x") || has(inputs.extra.any)
    until: self.output.approved || steps.fix.output == last.fix.output || round + 1 > 2.5
    chain:
      - { id: fix, agent: dev, task: "{{previous.output}} {{#each last.check.output.findings}}{{message}}{{/each}}" }
      - { id: check, agent: reviewer, output: findings }
    failIf: "!steps.check.output.approved && self.exitCode != null"
  - { id: "1", each: [{ a: 1 }, { b: 2 }], run: cat, stdin: "{{item.a}} {{item.b}} {{index}}" }
  - { run: "docker ps --format '{{.ID}}'", if: 'steps.1.ok && cel.bind(n, 2, n > 1) && type(task) == string' }
result: "{{#with steps.check.output as |r|}}{{r.summary}} {{findings.length}} {{@root.task}}{{/with}} {{steps.fix.files}}"`;
  const part = {
    type: 'object',
    properties: { size: { type: 'integer' }, kind: { anyOf: [{ const: 'a' }, { const: 'b' }] } },
  };
  const planned = plan(team, {
    'shape.json': JSON.stringify({
      properties: { parts: { type: 'array', items: { $ref: '#/$defs/part' } } },
      $defs: { part },
    }),
    'templates/task.hbs': '{{item.kind}} {{> rules/short}}',
    'templates/rules/short.md': 'At most {{inputs.max-size}}.',
    'templates/unused.html': '{% block %}{{ x | y }}',
  });
  expect(planned.partials).toEqual({ 'rules/short': 'At most {{inputs.max-size}}.' });
  expect(planned.files.map((file) => file.split('/').at(-1))).toEqual([
    'team.yaml',
    'shape.json',
    'task.hbs',
    'short.md',
  ]);
  expect(planned.readsChanges).toBe(true);
  expect(mistakes('steps: [{ agent: dev, task: "{{> a}}" }]', { 'templates/a.hbs': '{{> a}}' })).toEqual([
    'partials form a cycle: a -> a',
  ]);
});

test('settings merge by key, and a sub-team takes the defaults of the team around it', () => {
  const planned = plan(
    { budget: { usd: 1 }, limits: { stagger: 0 }, defaults: { runtime: 'codex' }, steps: [{ team: 'code-review' }] },
    {
      '.pancode/config.yaml': {
        budget: { usd: 9, time: '1m' },
        limits: { concurrency: 2 },
        workspace: { link: '.venv' },
      },
    },
  );
  expect(planned).toMatchObject({
    budget: { usd: 1, time: 60_000 },
    limits: { concurrency: 2, maxDepth: 2, stagger: 0 },
    workspace: { link: ['.venv'], copy: [] },
  });
  expect(planned.steps[0].plan.budget).toEqual({});
  expect(Array.from(agentsOf(planned), ({ agent }) => agent.runtime)).toEqual(['codex', 'codex']);
});

test('patterns decide who is read-only', () => {
  const agents = ['dev', { name: 'builder', readonly: false }, 'documenter'];
  const writers = (more) =>
    [...agentsOf(plan({ agents, ...more }))].filter(({ agent }) => !agent.readonly).map(({ agent }) => agent.name);
  expect(writers({ workflow: 'parallel' })).toEqual(['dev', 'builder', 'documenter']);
  expect(writers({ workflow: 'review' })).toEqual(['dev']);
  expect(writers({ workflow: 'collaborate' })).toEqual(['builder']);
  expect(writers({ workflow: 'coordinate', leader: 'builder' })).toEqual([]);
  expect(writers({ workflow: 'route', leader: 'dev' })).toEqual(['builder', 'documenter']);
});

describe('binding', () => {
  test('the task is given, defaulted, needed or unused', () => {
    const withDefault = plan({ task: 'Fix {{inputs.what}}', inputs: { what: {} }, agents: ['dev'] });
    expect(bindTask(withDefault, undefined, { what: 'it' })).toBe('Fix it');
    expect(bindTask(withDefault, '{{inputs.what}}', { what: 'it' })).toBe('{{inputs.what}}');
    expect(() => bindTask(plan({ steps: [{ team: 'code-review' }] }), ' ', {})).toThrow('needs a task');
    const ownDefault = plan({ steps: [{ team: 'review-diff' }] });
    expect(bindTask(ownDefault, undefined, {})).toBe('');
    expect(() => bindTask(ownDefault, 'Do it', {})).toThrow('no step of `team` uses the task');
  });

  test('inputs take their declared types', () => {
    const planned = plan(`
inputs:
  count: { type: integer }
  dry: { default: false }
  kind: { enum: [bug, feature], default: bug }
  files: { type: array, default: [] }
  version: { type: string, default: 1.10 }
steps: [{ run: ls }]`);
    expect(bindInputs(planned, { count: '3', dry: 'yes', kind: 'Feature', files: '["a", 1]' })).toEqual({
      count: 3,
      dry: true,
      kind: 'feature',
      files: ['a', 1],
      version: '1.10',
    });
    expect(bindInputs(planned, { count: 0, files: 'a' })).toMatchObject({ count: 0, dry: false, files: ['a'] });
    expect(() => bindInputs(planned, { cuont: '1', dry: 'maybe', kind: 'bgu', files: '[a' })).toThrow(
      /did you mean `count`.*\n.*`count` is required.*\n.*true or false.*\n.*did you mean `bug`.*\n.*not valid JSON/,
    );
  });
});

describe('teams from code', () => {
  test('a dispatch keeps its tasks as plain text', () => {
    const tasks = [{ task: '{{oops' }, { task: 'Look', agent: 'scout' }];
    const batch = fromObject(dispatchTeam('batch_dispatch', { tasks, isolate: true }), { literal: true });
    expect(batch.steps[0].steps).toMatchObject([
      { task: '{{oops', literal: true, agent: { name: 'dev' }, isolate: 'written' },
      { isolate: 'written' },
    ]);
    const chain = fromObject(dispatchTeam('dispatch_chain', { steps: tasks, isolate: true }), { literal: true });
    expect(field(chain, 'isolate')).toEqual({ chain: 'written', dev: 'writer', scout: undefined });
    expect(() => dispatchTeam('batch_dispatch', { tasks: [{ agent: 'dev' }, { task: ' ' }] })).toThrow(
      /tasks\[0\]: .* needs `task`\n.*tasks\[1\].task: `task` must not be blank/,
    );
  });

  test('scouts are read-only, whatever the project says', () => {
    const { dir } = project(
      { '.pancode/agents/scout.yaml': { readonly: false, tools: ['read', 'edit'] } },
      { git: false },
    );
    const planned = planTeam(exploreTeam(['Where is "{{x}}" 100%?']), { cwd: dir, literal: true });
    expect(planned.steps[0].steps).toMatchObject([
      { agent: { readonly: true, tools: ['read'] }, task: expect.stringContaining('"{{x}}"') },
    ]);
  });

  test('an object with a run method is an agent of its own', async () => {
    const reviewer = {
      name: 'reviewer',
      secret: 'mine',
      async run() {
        return { text: this.secret };
      },
    };
    const [{ agent }] = fromObject({ agents: [reviewer] }).steps;
    expect([agent.runtime, agent.instructions, await agent.run('')]).toEqual(['function', undefined, { text: 'mine' }]);
  });
});
