import { readdirSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { namespaceObstacle } from '../../src/process/namespaces.ts';
import { modelServer } from '../support/model-server.js';
import { project } from '../support/project.js';
import { RUNS, withFakes } from './cli/support.js';
import { LOGINS, withInstalled } from './installed.js';

const KEY = 'dummy-value-0123456789';
const byName = (list) => Object.fromEntries(list.map((entry) => [entry.name, entry]));

test('shows versions, who pays, the choice and each fix', async () => {
  const clis = { claude: {}, codex: {}, copilot: { version: '1.0.67' } };
  const env = { ANTHROPIC_API_KEY: KEY, PANCODE_SANDBOX: 'off' };
  const p = withInstalled(clis, {}, { home: LOGINS.claude });
  const { code, json, stdout } = await p.pancode(['doctor', '--json'], { env });
  expect(byName(json.checks)).toMatchObject({
    git: { ok: true },
    sandbox: { ok: false, fix: 'unset PANCODE_SANDBOX' },
    claude: { ok: true, payer: 'your Claude max subscription', withheld: ['ANTHROPIC_API_KEY'] },
    codex: { ok: false, detail: 'it is not logged in', fix: 'run `codex login`, or set CODEX_API_KEY' },
    gemini: { ok: false, fix: 'npm install -g @google/gemini-cli' },
    copilot: { ok: false, fix: 'npm install -g @github/copilot@latest' },
    anthropic: { ok: true, detail: 'ANTHROPIC_API_KEY is set' },
    runtime: { ok: true, detail: 'claude, for agents that set none' },
  });
  expect(code).toBe(0);
  expect(stdout).not.toContain(KEY);
  expect(p.starts()).toEqual([]);
});

test('fails with an old git', async () => {
  const { code, stdout } = await withFakes(['git'], {}).pancode(['doctor'], { env: { OPENAI_API_KEY: KEY } });
  expect(stdout).toMatch(/- +git +1\.2\.3; to get it: install git 2\.38/);
  expect(code).toBe(1);
});

test('fails when the only CLI is logged out', async () => {
  const { code, stdout } = await withInstalled({ codex: {} }, {}).pancode(['doctor']);
  expect(stdout).toMatch(/- +runtime +no agent CLI can run, and no API key is set/);
  expect(code).toBe(1);
});

test("fails when the project's own default cannot run", async () => {
  const p = withInstalled({ claude: {} }, { '.pancode/config.yaml': 'defaults: { runtime: codex }' });
  const { code, stdout } = await p.pancode(['doctor'], { env: { ANTHROPIC_API_KEY: KEY } });
  expect(stdout).toMatch(/- +runtime +.* needs codex, which is not on PATH/);
  expect(code).toBe(1);
});

test.for([
  ['a missing program', { defaults: { command: ['no-such-agent'] } }, 'needs `no-such-agent`, which is not on PATH'],
  ['a model with no price', { defaults: { model: 'ollama/m' }, budget: { usd: 2 } }, 'ollama/m has no known price'],
  ['a network and no sandbox', { defaults: { model: 'ollama/m', network: ['npm'] } }, '`network`'],
])('fails when every run would be refused for %s', async ([, config, detail]) => {
  const p = project({ '.pancode/config.yaml': config }, { git: false });
  const { code, json } = await p.pancode(['doctor', '--json'], { env: { PANCODE_SANDBOX: 'off' } });
  expect(byName(json.checks).runtime.detail).toContain(detail);
  expect(code).toBe(1);
});

test("looks for each key where the project's providers say, and takes a blank one for none", async () => {
  const providers = { openai: { apiKeyEnv: 'WORK_KEY' }, own: { baseUrl: 'http://127.0.0.1:1', apiKeyEnv: 'OWN_KEY' } };
  const p = project({ '.pancode/config.yaml': { providers } }, { git: false });
  const { json } = await p.pancode(['doctor', '--json'], { env: { ANTHROPIC_API_KEY: ' ', WORK_KEY: KEY } });
  expect(byName(json.checks)).toMatchObject({
    anthropic: { ok: false },
    openai: { ok: true, payer: 'WORK_KEY' },
    own: { ok: false, fix: 'set OWN_KEY' },
    runtime: { ok: true, detail: 'api (openai/gpt-5.5), for agents that set none' },
  });
});

describe('blocked user namespaces', () => {
  const apparmor = { 'proc/sys/kernel/apparmor_restrict_unprivileged_userns': '1\n' };

  test.for([
    [
      "Ubuntu's AppArmor setting",
      apparmor,
      /apparmor_parser -r \/etc\/apparmor\.d\/bwrap-userns-restrict\n.*userns=0$/,
    ],
    ['a container on Ubuntu', { ...apparmor, '.dockerenv': '' }, /--security-opt seccomp=unconfined/],
    ['a limit of 0', { 'proc/sys/user/max_user_namespaces': '0\n' }, /sysctl -w user\.max_user_namespaces=15000/],
    ["Debian's switch", { 'proc/sys/kernel/unprivileged_userns_clone': '0\n' }, /unprivileged_userns_clone=1/],
  ])('%s has its own fix', ([, files, fix]) => {
    expect(namespaceObstacle(project(files, { git: false }).dir).fix).toMatch(fix);
  });

  test('nothing is blamed on a machine that allows them', () => {
    const { dir } = project({ 'proc/sys/user/max_user_namespaces': '63000\n' }, { git: false });
    expect(namespaceObstacle(dir)).toBeUndefined();
  });
});

describe('--live', () => {
  async function copier() {
    const copy = { name: 'bash', input: { command: 'cp word.txt copy.txt' } };
    const usage = { input: 1000, output: 100 };
    const server = await modelServer(({ results }) =>
      results.length ? { text: 'done', usage } : { calls: [copy], usage },
    );
    onTestFinished(() => server.close());
    return server;
  }
  const local = (url, more) => ({
    '.pancode/config.yaml': { defaults: { model: 'local/m' }, providers: { local: { baseUrl: url, ...more } } },
  });

  test('says what worked and what it cost, believes no empty answer, and leaves nothing behind', async () => {
    const server = await copier();
    const files = local(server.url, { price: { input: 1, output: 10 } });
    const plays = [{ events: RUNS.claude('done') }];
    const p = withInstalled({ claude: {}, codex: {} }, files, { home: LOGINS.claude, plays });
    const { code, json } = await p.pancode(['doctor', '--live', '--json']);
    expect(json.live).toMatchObject([
      { name: 'claude', ok: false, reason: 'it answered, but did not copy the file' },
      { name: 'local', ok: true, usage: { inputTokens: 2000, outputTokens: 200, costUsd: 0.004 } },
    ]);
    expect(code).toBe(1);
    expect(readdirSync(p.dir, { recursive: true })).toEqual(['.pancode', '.pancode/config.yaml']);
    expect(readdirSync(p.tmp).filter((name) => name.startsWith('pancode'))).toEqual([]);
  });

  test('tries a local model that has no price', async () => {
    const { code, stdout } = await project(local((await copier()).url), { git: false }).pancode(['doctor', '--live']);
    expect(stdout).toMatch(/✓ +local +\S+ +2,200 +unknown +copied a file/);
    expect(code).toBe(0);
  });

  test("tries a command that is one of the project's files", async () => {
    const files = {
      '.pancode/config.yaml': { defaults: { command: ['sh', 'agent.sh'] } },
      'agent.sh': 'cp word.txt copy.txt',
    };
    const { json } = await project(files, { git: false }).pancode(['doctor', '--live', '--json']);
    expect(json.live).toMatchObject([{ name: 'command', ok: true }]);
  });

  test('keeps to --budget', async () => {
    const server = await copier();
    const p = project(local(server.url, { price: { input: 1000, output: 1000 } }), { git: false });
    const { json } = await p.pancode(['doctor', '--live', '--budget', '0.01', '--json']);
    expect(json.live).toMatchObject([{ ok: false, status: 'over-budget' }]);
    expect(json.live[0].reason).toBe('it needs more than $0.0100 or 500,000 tokens; `--budget` raises the first');
    expect(server.requests).toEqual([]);
  });
});
