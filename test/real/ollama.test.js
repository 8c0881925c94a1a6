import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { project, until } from '../support/project.js';
import { condaProgram } from './conda.js';
import { tinyModel } from './gguf.js';

let server;
let host;

beforeAll(async () => {
  const modelfile = 'FROM ./tiny.gguf\nTEMPLATE """{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}"""\n';
  const { dir, env } = project({ 'tiny.gguf': tinyModel(), Modelfile: modelfile }, { git: false });
  const program = condaProgram('ollama', process.platform === 'linux' ? 'ollama=*=cpu*' : 'ollama');
  const settings = { OLLAMA_HOST: '127.0.0.1:0', OLLAMA_CONTEXT_LENGTH: '2048', OLLAMA_NO_CLOUD: '1' };
  server = spawn(program, ['serve'], { env: { ...env, ...settings }, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  server.stderr.setEncoding('utf8').on('data', (text) => {
    log += text;
  });
  host = await until(() => {
    if (server.exitCode !== null) throw new Error(log);
    return /Listening on (\S+)/.exec(log)?.[1];
  });
  execFileSync(program, ['create', 'tiny'], { cwd: dir, env: { ...env, OLLAMA_HOST: host }, stdio: 'pipe' });
}, 600_000);

// Ollama ends its model's process on SIGTERM.
afterAll(async () => {
  if (server?.kill()) await once(server, 'exit');
});

/** Gives why a step with a task of about this many tokens failed. It may write only one token, so it always does. */
async function reasonFor(tokens) {
  const team = { steps: [{ agent: { name: 'talker', model: 'ollama/tiny', tools: [] }, task: 'a'.repeat(tokens) }] };
  const env = { OLLAMA_BASE_URL: `http://${host}`, PANCODE_MAX_OUTPUT_TOKENS: '1' };
  const { json } = await project({ 'team.yaml': team }, { env }).run();
  return json.steps[0].reason;
}

test('a task that fits the context reaches the model', async () => {
  expect(await reasonFor(1000)).toMatch(/cut off at 1 tokens|without an answer/);
});

test('a task that Ollama cuts short is a failure, which names the setting', async () => {
  expect(await reasonFor(2500)).toContain('OLLAMA_CONTEXT_LENGTH');
});

test('a conversation is compacted to the context that Ollama reports', async () => {
  // Each try is told what the check printed, and the check passes in the eighth.
  const verify = 'echo >> "$HOME/tries"; seq 10000 10020; test $(wc -l < "$HOME/tries") -ge 8';
  const agent = { name: 'talker', model: 'ollama/tiny', tools: [] };
  const team = { steps: [{ agent, task: 'Talk.', verify, retries: 20 }] };
  const { code, stderr } = await project({ 'team.yaml': team }, { env: { OLLAMA_BASE_URL: `http://${host}` } }).run();
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/compacted at about \d+ tokens, for a context of 2048/);
});
