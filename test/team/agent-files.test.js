import { expect, test } from 'vitest';
import { RUNS, withFakes } from '../runtimes/cli/support.js';
import { mistakes, plan } from '../support/plan.js';
import { project } from '../support/project.js';

const file = (name, front) => ({ [`.claude/agents/${name}.md`]: `---\nname: ${name}\n${front}\n---\nWork.` });
const bare = (files) => project(files, { git: false });

test.for([
  ['tools: WebSearch, WebFetch', ['web']],
  ['tools: Read, WebFetch', ['read', 'web']],
  ['tools: Read, WebSearch', ['read']],
  ['tools: Read, WebFetch(domain:example.com)', ['read']],
  ['disallowedTools: WebSearch', ['read', 'grep', 'find', 'ls', 'write', 'edit', 'bash']],
])('`%s` gives %j, and never more than it lists', ([front, tools]) => {
  expect(plan({ agents: ['w'] }, file('w', front)).steps[0].agent.tools).toEqual(tools);
});

test('agents names the tools that cannot be given', async () => {
  const p = bare({
    ...file('finder', 'tools: WebSearch, WebFetch'),
    ...file('logger', 'tools: Read, Bash(git log:*), TodoWrite, mcp__db__query'),
    ...file('plain', 'tools: Read, Edit'),
  });
  expect((await p.pancode(['agents'])).stderr).toBe(
    'warning: agent finder gets WebSearch, WebFetch only on an agent CLI, and not on the api runtime\n' +
      'warning: agent logger cannot be given Bash(git log:*), TodoWrite, mcp__db__query, which its file lists; it has read\n',
  );
  const { json } = await p.pancode(['agents', '--json']);
  expect(json.find(({ name }) => name === 'logger').droppedTools).toEqual([
    'Bash(git log:*)',
    'TodoWrite',
    'mcp__db__query',
  ]);
});

test('plan names them for the runtime that the team gives the agent', async () => {
  const agents = {
    cli: { extends: 'finder', runtime: 'claude' },
    direct: { extends: 'finder', model: 'ollama/any' },
    own: { extends: 'finder', tools: ['read'] },
  };
  const p = bare({ ...file('finder', 'tools: WebSearch, WebFetch'), 'team.yaml': { agents } });
  expect(await p.pancode(['plan', 'team.yaml'])).toMatchObject({
    code: 0,
    stderr: 'warning: agent direct cannot be given WebSearch, WebFetch, which its file lists; it has no tools\n',
  });
});

test('an agent with a written `web` is not put on the api runtime', async () => {
  const files = { 'team.yaml': { agents: { w: { tools: ['web'] } }, task: 'Work.' } };
  const p = withFakes(['opencode'], files, [{ events: RUNS.opencode('Done.') }]);
  const env = { GOOGLE_API_KEY: 'dummy', GOOGLE_BASE_URL: 'unused' };
  expect((await p.run([], { env })).json.text).toBe('Done.');
  expect((await p.run(['--runtime', 'api'], { env })).stderr).toContain('the api runtime has no `web` tool');
});

test('of two files with one name, the other is named with its folder', async () => {
  const text = '---\nname: helper\n---\nHelp.';
  const files = { '.claude/agents/first/helper.md': text, '.claude/agents/second/helper.md': text };
  expect((await bare(files).pancode(['agents'])).stderr).toContain(
    '.claude/agents/first/helper.md:1:1: `helper` is also defined in .claude/agents/second/helper.md; rename one',
  );
  expect(mistakes({ agents: ['dev'] }, files)).toEqual([]);
});
