import { expect, test } from 'vitest';
import { modelServer } from '../support/model-server.js';
import { project } from '../support/project.js';
import { RUNS, withFakes } from './cli/support.js';

const team = (agent) => ({ 'team.yaml': { agents: { w: agent }, task: 'Work.' } });
const bare = (files) => project(files, { git: false });

test('picks the first CLI of the table before any key, and says so', async () => {
  const p = withFakes(['opencode', 'gemini'], team({ instructions: 'Be brief.' }), [{ events: RUNS.gemini('Done.') }]);
  const env = { GEMINI_API_KEY: 'dummy', OPENAI_API_KEY: 'dummy', OPENAI_BASE_URL: 'unused' };
  const { json, stderr } = await p.run([], { env });
  expect(json.text).toBe('Done.');
  expect(stderr).toContain('using gemini');
  expect(p.starts()[0].stdin).toBe('Be brief.\n\nWork.');
});

test("with no CLI, picks a provider whose key is set, and drops an agent file's model", async () => {
  const server = await modelServer(() => 'Done.');
  const p = bare({ '.claude/agents/w.md': '---\nname: w\nmodel: sonnet\n---\nWork.' });
  const env = { OPENAI_API_KEY: 'dummy', OPENAI_BASE_URL: server.url };
  const { stdout, stderr } = await p.pancode(['dispatch', 'w', 'Work.'], { env });
  await server.close();
  expect(stdout).toBe('Done.\n');
  expect(stderr).toContain(`using openai/${server.requests[0].model}`);
});

test("an agent file's model reaches Claude Code only, and --model reaches any", async () => {
  const files = { '.claude/agents/w.md': '---\nname: w\nmodel: opus\n---\nWork.' };
  const p = withFakes(['claude', 'copilot'], files, [{ code: 1 }]);
  await p.pancode(['dispatch', 'w', 'Work.']);
  await p.pancode(['dispatch', 'w', 'Work.', '--runtime', 'copilot']);
  await p.pancode(['dispatch', 'dev', 'Work.', '--runtime', 'copilot', '--model', 'claude-sonnet-4.5']);
  const models = p.starts().map(({ args }) => args.includes('--model') && args[args.indexOf('--model') + 1]);
  expect(models).toEqual(['opus', false, 'claude-sonnet-4.5']);
});

test.for([
  ['no runtime', {}, /npm install -g @openai\/codex.*ANTHROPIC_API_KEY/s],
  ['a CLI that is not installed', { runtime: 'gemini' }, /npm install -g @google\/gemini-cli/],
  ['a provider with no key', { model: 'anthropic/claude-sonnet-4-5' }, /set ANTHROPIC_API_KEY/],
])('stops before any step for %s', async ([, agent, message]) => {
  const steps = [{ run: 'touch ran' }, { agent: 'w', task: 'Work.' }];
  const p = bare({ 'team.yaml': { agents: { w: { description: 'Works.', ...agent } }, steps } });
  const { code, stderr } = await p.pancode(['run', 'team.yaml']);
  expect(stderr).toMatch(message);
  expect([code, p.exists('ran')]).toEqual([2, false]);
});

test('validate reports every field that a runtime cannot honour, where it was written', async () => {
  const p = bare({
    'team.yaml': `agents:
  a: { command: cat, maxTurns: 3 }
  b: { runtime: api, model: sonnet }
  c: { model: antropic/claude }
  d: { runtime: codex, tools: [dispatch] }
  e: { runtime: acp, command: cat, tools: [read] }
  f: { runtime: opencode, model: any/model }
`,
  });
  const { code, stderr } = await p.pancode(['validate', 'team.yaml']);
  expect(code).toBe(2);
  expect(stderr.match(/(?<=team\.yaml:)\d+/g)).toEqual(['2', '3', '4', '5', '6']);
  expect(stderr).toMatch(/cannot honour `maxTurns`.*"sonnet".*no known provider.*`dispatch`.*honour `tools`/s);
});

test('a command gets instructions and prompt on stdin and its args as they are', async () => {
  const agents = {
    script: { command: 'cat; echo " $1"', args: ['$(a b)'], instructions: 'Be brief.' },
    line: { command: '${NOTHING}printf "%s|"', args: ['a b', 'c'] },
    list: { command: ['printf', '%s|'], args: ['$HOME'] },
    broken: { command: 'echo part; echo why >&2; false | cat' },
  };
  const { json, stderr } = await bare({ 'team.yaml': { agents, workflow: 'parallel' } }).run(['Work.']);
  expect(json.steps.slice(-4)).toMatchObject([
    { status: 'succeeded', output: 'Be brief.\n\nWork. $(a b)' },
    { status: 'succeeded', output: 'a b|c|' },
    { status: 'succeeded', output: '$HOME|' },
    { status: 'failed' },
  ]);
  expect(stderr).toContain('exited with code 1: why');
  expect(json.usage.costUsd).toBeNull();
});
