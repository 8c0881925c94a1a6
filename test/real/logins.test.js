/** What pancode concludes about the real CLIs' versions, logins and sandboxes, held against what they then do. */
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describe, test } from 'vitest';
import { CLI, hasSandbox } from '../support/project.js';
import { BIN, CLIS } from './clis.js';
import manifest from './package.json' with { type: 'json' };
import { costAt, RUNTIMES, realProject } from './support.js';

const team = (agent) => ({ 'team.yaml': { steps: [{ agent: { name: 'w', ...agent }, task: 'Work.' }] } });
const byName = (list) => Object.fromEntries(list.map((entry) => [entry.name, entry]));

function put(file, text, mode) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { mode });
}

describe.concurrent('a stored login and a key', () => {
  const subscription = { accessToken: 'stored', expiresAt: 4e12, scopes: ['user:inference'], subscriptionType: 'max' };
  const claude = {
    ...CLIS.claude,
    env: (url) => ({ ...CLIS.claude.env(url), ANTHROPIC_API_KEY: 'exported' }),
    home: () => ({ '.claude/.credentials.json': JSON.stringify({ claudeAiOauth: subscription }) }),
  };
  const codex = {
    ...CLIS.codex,
    env: () => ({ CODEX_API_KEY: 'exported' }),
    home: (url) => ({
      '.codex/auth.json': JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: 'stored' }),
      '.codex/config.toml': CLIS.codex
        .home(url)
        ['.codex/config.toml'].replace('env_key = "OPENAI_API_KEY"', 'requires_openai_auth = true'),
    }),
  };
  const opencode = {
    model: 'anthropic/claude-sonnet-4-5',
    env: () => ({ ...CLIS.opencode.env(), ANTHROPIC_API_KEY: 'exported' }),
    home: (url) => ({
      '.local/share/opencode/auth.json': JSON.stringify({ anthropic: { type: 'api', key: 'stored' } }),
      '.config/opencode/opencode.json': JSON.stringify({
        $schema: 'https://opencode.ai/config.json',
        provider: { anthropic: { options: { baseURL: `${url}/v1` } } },
      }),
    }),
  };
  const setups = { claude, codex, opencode };

  test.for([
    ['claude', 'stored', undefined, 'your Claude max subscription, not by ANTHROPIC_API_KEY'],
    ['claude', 'exported', { ANTHROPIC_API_KEY: '${ANTHROPIC_API_KEY}' }, 'ANTHROPIC_API_KEY'],
    ['codex', 'stored', undefined, 'the key from `codex login`, not by CODEX_API_KEY'],
    ['codex', 'exported', { CODEX_API_KEY: '${CODEX_API_KEY}' }, 'CODEX_API_KEY'],
    ['opencode', 'stored', undefined, 'its anthropic login'],
  ])('%s sends the %s one with `env` %j', async ([runtime, sent, env, payer], context) => {
    const setup = setups[runtime];
    const files = team({ runtime, model: setup.model, env });
    const { p, server } = await realProject(context, [setup], files, () => 'Done.');
    const { json, stderr } = await p.run();
    context.expect(json?.text, stderr).toBe('Done.');
    context.expect(stderr).toContain(`${runtime}: paid by ${payer}`);
    const { authorization, 'x-api-key': key } = server.requests[0].headers;
    context.expect([authorization?.replace('Bearer ', ''), key].filter(Boolean)).toEqual([sent]);
  });
});

test('in a new HOME, every CLI that needs a login is found logged out', async (context) => {
  const { expect } = context;
  const { p, server } = await realProject(context, [], team({}), () => 'Done.');
  const { json } = await p.pancode(['doctor', '--json']);
  const loggedOut = json.checks.filter(({ detail }) => detail === 'it is not logged in').map(({ name }) => name);
  expect(loggedOut).toEqual(['claude', 'codex', 'gemini', 'copilot']);

  const { stderr } = await p.run(['--runtime', 'codex']);
  expect(stderr).toContain('agent w needs codex, which is not logged in');
  expect(server.requests).toEqual([]);
});

test('behind a script, each CLI is known by what it prints for --version', async (context) => {
  const { p } = await realProject(context, Object.values(CLIS), {}, () => 'Done.');
  for (const name of Object.keys(CLIS)) put(join(p.home, 'bin', name), `#!/bin/sh\nexec '${BIN}/${name}' "$@"`, 0o755);
  const env = { PATH: join(p.home, 'bin') + delimiter + p.env.PATH };
  const checks = byName((await p.pancode(['doctor', '--json'], { env })).json.checks);
  const pinned = manifest.devDependencies;
  context
    .expect(Object.keys(CLIS).map((name) => checks[name].detail.split(';')[0]))
    .toEqual(
      ['@anthropic-ai/claude-code', '@openai/codex', '@google/gemini-cli', 'opencode-ai', '@github/copilot'].map(
        (name) => pinned[name],
      ),
    );
});

/** The limit is set inside a namespace of the test's own, and holds only there. */
const BLOCKED = [
  ...['unshare', '-Ur', 'sh', '-c'],
  'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all --inh-caps=-all "$@"',
  'sh',
];
const canBlock = hasSandbox && spawnSync(BLOCKED[0], [...BLOCKED.slice(1), 'true']).status === 0;

test.runIf(canBlock)('without user namespaces, Codex is refused, and it and doctor name the fix', async (context) => {
  const { expect } = context;
  const { p } = await realProject(context, [CLIS.codex], team({ runtime: 'codex' }), () => 'Done.');
  const config = join(p.home, '.codex/config.toml');
  put(config, `sandbox_mode = "danger-full-access"\n${readFileSync(config, 'utf8')}`);
  const blocked = (...args) =>
    spawnSync(BLOCKED[0], [...BLOCKED.slice(1), process.execPath, CLI, ...args], {
      cwd: p.dir,
      env: p.env,
      encoding: 'utf8',
      timeout: 60_000,
    });
  const fix = 'sudo sysctl -w user.max_user_namespaces=15000';
  const { status, stderr } = blocked('run', 'team.yaml');
  expect(stderr).toContain('agent w needs codex, which cannot start its own sandbox');
  expect(stderr).toContain(fix);
  expect(status).toBe(2);
  const checks = byName(JSON.parse(blocked('doctor', '--json').stdout).checks);
  expect(checks.sandbox.fix).toContain(fix);
  expect(checks.codex.fix).toContain(fix);
});

test('doctor --live has each CLI and each key do the task, and gives its cost', async (context) => {
  const usage = { input: 1000, output: 50 };
  const tried = { claude: CLIS.claude, codex: CLIS.codex };
  const calls = [CLIS.claude, CLIS.codex, RUNTIMES.api].map(({ shell }) => shell('cp word.txt copy.txt'));
  const { p, server } = await realProject(context, Object.values(tried), {}, ({ tools, results }) => {
    const call = calls.find(({ name }) => tools.some((tool) => tool.name === name));
    return call && results.length === 0 ? { calls: [call], usage } : { text: 'done', usage };
  });
  mkdirSync(join(p.home, 'bin'));
  for (const name of Object.keys(tried)) symlinkSync(join(BIN, name), join(p.home, 'bin', name));
  p.env.PATH = p.env.PATH.replace(BIN, join(p.home, 'bin'));
  // Each CLI has to name its own model, and every key has to lead to the test's server.
  Object.assign(p.env, { ANTHROPIC_MODEL: CLIS.claude.model, OPENAI_BASE_URL: server.url });
  const config = join(p.home, '.codex/config.toml');
  put(config, `model = "${CLIS.codex.model}"\n${readFileSync(config, 'utf8')}`);

  const { json } = await p.pancode(['doctor', '--live', '--json']);
  const live = byName(json.live);
  context.expect(Object.keys(live)).toEqual(['claude', 'codex', 'anthropic', 'openai']);
  context.expect(json.live.filter(({ ok }) => !ok)).toEqual([]);
  for (const [name, { price }] of Object.entries(tried)) {
    context
      .expect(live[name].usage.costUsd, name)
      .toBeCloseTo(costAt(price, { input: 2000, cached: 0, output: 100 }), 6);
  }
});
