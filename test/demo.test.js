import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { modelServer } from './support/model-server.js';
import { project, REPO } from './support/project.js';

const demo = (args, env) =>
  promisify(execFile)('node', [join(REPO, 'demo/run.mjs'), ...args], {
    env: { ...project({}, { git: false }).env, ...env },
  });

test('the demo fixes a failing test with scripted answers, and says so', async () => {
  const { stdout } = await demo([]);
  expect(stdout).toMatch(/FAIL 1900[\s\S]*scripted[\s\S]*Gregorian[\s\S]*\+ .*400[\s\S]*ok {3}1900/);
});

test('given a model, the demo uses it', async () => {
  const fix = { name: 'bash', input: { command: "sed -i.old 's/=== 0/=== 0 \\&\\& year !== 1900/' leap.js" } };
  const server = await modelServer(({ tools, results }) =>
    tools.some(({ name }) => name === 'write') && !results.length ? { calls: [fix] } : 'All is well',
  );
  const { stdout } = await demo(['--model', 'anthropic/claude-sonnet-4-5'], {
    ANTHROPIC_BASE_URL: server.url,
    ANTHROPIC_API_KEY: 'dummy',
  });
  await server.close();
  expect(stdout).toMatch(/All is well[\s\S]*\+ .*1900[\s\S]*ok {3}1900/);
  expect(stdout).not.toContain('scripted');
});
