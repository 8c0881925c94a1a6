import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { project, until } from '../support/project.js';
import { condaProgram } from './conda.js';
import { tinyModel } from './gguf.js';

const KEY = 'dummy-key-0123456789';
let server;
let url;

beforeAll(async () => {
  const { dir, env } = project({ 'tiny.gguf': tinyModel() }, { git: false });
  const flags = `-m tiny.gguf --chat-template chatml --offline --host 127.0.0.1 --port 0 -t 1 --metrics --api-key ${KEY}`;
  const program = condaProgram('llama-server', process.platform === 'linux' ? 'llama.cpp=*=cpu*' : 'llama.cpp');
  server = spawn(program, flags.split(' '), { cwd: dir, env, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  server.stderr.setEncoding('utf8').on('data', (text) => {
    log += text;
  });
  url = await until(() => {
    if (server.exitCode !== null) throw new Error(log);
    return /listening on (http:\S+)/.exec(log)?.[1];
  });
  await until(async () => (await fetch(`${url}/health`)).ok);
}, 600_000);

afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'exit');
});

async function generated() {
  const metrics = await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${KEY}` } });
  return Number(/^llamacpp:tokens_predicted_total (\S+)/m.exec(await metrics.text())[1]);
}

/** Two agents in a row. The first letter of an answer is as likely to be its end, so steps are tried again. */
function team(protocol, { key = KEY, agent, ...more } = {}) {
  const file = {
    providers: { local: { protocol, baseUrl: `${url}/v1`, apiKeyEnv: 'LOCAL_KEY', price: { input: 1, output: 2 } } },
    agents: { talker: { instructions: 'Talk.', model: 'local/tiny', ...agent } },
    steps: ['Begin.', 'Go on.'].map((task) => ({ agent: 'talker', task, retries: 3 })),
    ...more,
  };
  return project({ 'team.yaml': file }, { env: { LOCAL_KEY: key } });
}

test.each(['openai', 'anthropic'])('over %s, answers stream and usage matches the server', async (protocol) => {
  const before = await generated();
  const { code, json, stderr } = await team(protocol).run();
  expect(code, stderr).toBe(0);
  expect(json.text).toMatch(/^[a-z ]+$/);
  const { inputTokens, outputTokens, costUsd } = json.usage;
  expect(outputTokens).toBe((await generated()) - before);
  expect(costUsd).toBeCloseTo((inputTokens + 2 * outputTokens) / 1e6, 10);
});

test('a tokenizer that spends a token on each byte cannot take a run over its ceiling', async () => {
  const steps = [{ agent: 'talker', task: 'Ünïcödé 😀 '.repeat(100), each: [1, 2, 3, 4, 5, 6, 7, 8], retries: 3 }];
  const { code, json } = await team('openai', { steps, budget: { tokens: 15_000 } }).run();
  expect(code).toBe(4);
  expect(json.usage.inputTokens).toBeGreaterThan(2000);
  expect(json.usage.inputTokens + json.usage.outputTokens).toBeLessThanOrEqual(15_000);
});

test('an answer cut off by the server is a failure', async () => {
  const steps = [{ agent: 'talker', task: 'Talk.', each: [1, 2, 3, 4, 5, 6, 7, 8] }];
  const { code, stderr } = await team('openai', { steps, agent: { env: { PANCODE_MAX_OUTPUT_TOKENS: '2' } } }).run();
  expect(code).toBe(1);
  expect(stderr).toContain('cut off at 2 tokens');
});

test("the server's Responses events lack fields, and the error says to change the protocol", async () => {
  const { code, stderr } = await team('responses').run();
  expect(code).toBe(1);
  expect(stderr).toContain('check providers.local.protocol');
});

test("the server takes the dispatch tools' schemas", async () => {
  const { code, stderr } = await team('openai', { agent: { tools: ['dispatch'] } }).run();
  expect(code, stderr).toBe(0);
});

test('a wrong key says which variable to set', async () => {
  const { code, stderr } = await team('openai', { key: 'wrong' }).run();
  expect(code).toBe(1);
  expect(stderr).toMatch(/HTTP 401.*set LOCAL_KEY/);
});

test.each(['openai', 'anthropic'])(
  'over %s, a conversation that outgrows the context is compacted',
  async (protocol) => {
    // Each try is told what the check printed, and the check passes in the eighth.
    const verify = `echo >> "$HOME/tries"; seq 10000 10600; test $(wc -l < "$HOME/tries") -ge 8`;
    const steps = [{ agent: 'talker', task: 'Talk.', verify, retries: 20 }];
    const { code, stderr } = await team(protocol, { steps, agent: { tools: [] } }).run();
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/compacted at about \d+ tokens, for a context of 16384/);
  },
);
