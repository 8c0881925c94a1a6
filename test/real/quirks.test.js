/** What each CLI does under a policy, a spent quota or a machine that it does not expect. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { hasSandbox, until } from '../support/project.js';
import { editSettings } from './clis.js';
import { RUNTIMES, realProject, replies } from './support.js';

const { claude, codex, gemini } = RUNTIMES;
const NO_SANDBOX = { env: { PANCODE_SANDBOX: 'off' } };

function open(context, name, { agent, team, files }, ...script) {
  const agents = { w: { ...RUNTIMES[name].agent, ...agent } };
  const all = { 'team.yaml': { agents, task: 'Do the work.', ...team }, ...files };
  return realProject(context, [RUNTIMES[name]], all, replies(...script));
}

const offered = (server) => server.requests[0].tools.map(({ name }) => name);

describe.concurrent('Claude Code', () => {
  test('is offered no tool that waits for a later turn', async (context) => {
    const { p, server } = await open(context, 'claude', {}, 'Done.');
    await p.run();
    context.expect(offered(server)).toContain('Bash');
    context.expect(offered(server).filter((name) => /Wakeup|Cron|Monitor|Workflow/.test(name))).toEqual([]);
  });

  test.for([
    ['a writer', {}, [], true],
    ['a read-only agent', { readonly: true }, [], false],
    ['review mode', { readonly: true }, ['--mode', 'review'], false],
  ])("runs a repository's hooks only where it may write: %s", async ([, agent, flags, runs], context) => {
    const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: 'touch "$TMPDIR/hooked"' }] }] };
    const files = { '.claude/settings.json': JSON.stringify({ hooks, disableAllHooks: false }) };
    const { p } = await open(context, 'claude', { agent, files }, 'Done.');
    const { code, stderr } = await p.run(flags);
    context.expect(code, stderr).toBe(0);
    context.expect(existsSync(join(p.tmp, 'hooked'))).toBe(runs);
  });

  test('has the writes that it refused named', async (context) => {
    const calls = ['.npmrc', '.vscode/settings.json', '.husky/pre-commit', 'a.txt'].map((file) =>
      claude.write(file, 'x'),
    );
    const { p } = await open(context, 'claude', {}, { calls }, 'All four are written.');
    const { stderr } = await p.run();
    context.expect(stderr).toContain('refused a write to .npmrc, .vscode/settings.json, .husky/pre-commit, so');
    context.expect(p.git('status', '--short')).toBe('?? a.txt');
  });

  test.runIf(hasSandbox)("starts beside an organization's MCP servers, unless it has its own", async (context) => {
    const mounts = '--dev-bind / / --tmpfs /etc --ro-bind managed-mcp.json /etc/claude-code/managed-mcp.json';
    const command = ['bwrap', ...mounts.split(' '), 'claude'];
    const files = { 'managed-mcp.json': '{"mcpServers": {}}' };
    const { p } = await open(context, 'claude', { agent: { command }, files }, 'Done.');
    const { json, stderr } = await p.run([], NO_SANDBOX);
    context.expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'Done.' });

    const agents = { w: { ...claude.agent, command, mcp: ['t'] } };
    p.write({ 'team.yaml': { agents, task: 'Do the work.', mcpServers: { t: { command: 'true' } } } });
    context.expect((await p.run([], NO_SANDBOX)).stderr).toContain('allows claude no other MCP servers');
  });
});

describe.concurrent('the other CLIs', () => {
  const block = 'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all --inh-caps=-all "$@"';
  const blocked = ['unshare', '-Ur', 'sh', '-c', block, '-'];
  const canBlock = spawnSync(blocked[0], [...blocked.slice(1), 'true']).status === 0;

  test.runIf(canBlock).for([
    ['a command', {}, codex.shell('echo x > a.txt'), /cannot start its own sandbox.*bwrap: /],
    ["a reader's command", { readonly: true }, codex.shell('cat README.md'), /cannot start its own sandbox/],
    ['a patch', {}, codex.write('a.txt', 'x'), /denied apply_patch/],
  ])('Codex fails when its own sandbox cannot start for %s', async ([, agent, call, reason], context) => {
    // The probe before the run would refuse it, so that alone is let through.
    const command = [
      'sh',
      '-c',
      'case " $* " in *" codex sandbox "*) exit 0;; esac; exec "$@"',
      '-',
      ...blocked,
      'codex',
    ];
    const { p } = await open(context, 'codex', { agent: { ...agent, command } }, { calls: [call] }, 'All done.');
    const { code, stderr } = await p.run([], NO_SANDBOX);
    context.expect(stderr).toMatch(reason);
    context.expect(code).toBe(1);
  });

  test('Codex sends no further request while the runner cannot charge the last', async (context) => {
    const first = () => {
      child.kill('SIGSTOP');
      return { calls: [codex.shell('touch "$TMPDIR/called"')] };
    };
    const { p, server } = await open(context, 'codex', {}, first, 'Done.');
    const { child, done } = p.start(['run', 'team.yaml', '--json']);
    await until(() => existsSync(join(p.tmp, 'called')), 90_000);
    await sleep(500);
    const sent = server.requests.length;
    child.kill('SIGCONT');
    context.expect((await done).json.text).toBe('Done.');
    context.expect(sent).toBe(1);
  });

  test('Gemini CLI works where YOLO mode is forbidden', async (context) => {
    const calls = [gemini.write('a.txt', 'x'), gemini.shell('echo $((6 * 7)) > b.txt')];
    const { p } = await open(context, 'gemini', {}, { calls }, 'Done.');
    editSettings(p, '.gemini/settings.json', ({ security }) => Object.assign(security, { disableYoloMode: true }));
    const { code, stderr } = await p.run();
    context.expect(code, stderr).toBe(0);
    context.expect(p.read('a.txt')).toBe('x');
    context.expect(p.read('b.txt')).toBe('42\n');
  });

  const later = (message) => ({ status: 429, headers: { 'retry-after': '7200' }, error: { message } });

  test('OpenCode stops at a spent quota that it would wait for', async (context) => {
    const { p } = await open(context, 'opencode', {}, later('Weekly usage limit reached.'));
    const { code, stderr } = await p.run();
    context.expect(stderr).toMatch(/Weekly usage limit reached.*quota is spent/);
    context.expect(code).toBe(1);
  });

  test('OpenCode does not wait in silence', async (context) => {
    const { p } = await open(context, 'opencode', {}, later('Rate limit exceeded.'));
    const { child, seen, done } = p.start(['run', 'team.yaml', '--json']);
    await until(() => seen.stderr.includes('Rate limit exceeded.'), 90_000);
    child.kill('SIGINT');
    context.expect((await done).json.usage.inputTokens).toBe(0);
  });

  test.for([
    ['m1', { status: 'refused' }],
    ['gpt-4.1', { status: 'succeeded', usage: { costUsd: 0.00028 } }],
  ])('OpenCode is priced by its own model %s when it reports no cost', async ([id, expected], context) => {
    const options = { agent: { model: undefined }, team: { budget: { usd: 1 } } };
    const { p } = await open(context, 'opencode', options, 'Done.');
    editSettings(p, '.config/opencode/opencode.json', (settings) => {
      settings.model = `mock/${id}`;
      settings.provider.mock.models = { [id]: {} };
    });
    const { json, stderr } = await p.run();
    context.expect(json, stderr).toMatchObject(expected);
  });
});

// Copilot has no web tools while it is offline.
describe.concurrent.for(['claude', 'codex', 'gemini', 'opencode'])('%s', (name) => {
  test.for([
    [['read', 'web'], true],
    [['read'], false],
  ])('with the tools %j is offered the web: %s', async ([tools, has], context) => {
    const { p, server } = await open(context, name, { agent: { tools, readonly: true } }, 'Done.');
    const { code, stderr } = await p.run();
    context.expect(code, stderr).toBe(0);
    context.expect(offered(server).some((tool) => /web/i.test(tool))).toBe(has);
  });
});
