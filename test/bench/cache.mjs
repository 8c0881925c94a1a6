// What the README's fan-out is billed by Anthropic's caching rules: node test/bench/cache.mjs [OTHER/dist/cli.js]
// The baseline is the guide in the task, on the other build of pancode if one is given.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { modelServer } from '../support/model-server.js';
import { BYTES_PER_TOKEN, promptCache, sonnetBill } from '../support/protocols/anthropic-cache.js';
import { CLI, judge, project } from './measure.mjs';

const [FILES, GUIDE_TOKENS, FIRST_TOKEN_MS] = [40, 8000, 500];
const GUIDE = ''.padEnd(GUIDE_TOKENS * BYTES_PER_TOKEN, 'Give each export a type. ');
const source = (name) => `// ${name}\n${'export const add = (a, b) => a + b;\n'.repeat(10)}`;
const files = Array.from({ length: FILES }, (_, number) => `src/file-${number}.js`);

const FORMS = {
  'in the task': { task: 'Port {{item}} by this guide: {{steps.guide.output}}' },
  'as `brief`': { brief: '{{steps.guide.output}}', task: 'Port {{item}} by the guide above.' },
  'as context': { task: 'Port {{item}} by the guide.' },
};

const teamWith = (form) => ({
  budget: { usd: 25, time: '1h' },
  defaults: { model: 'anthropic/claude-sonnet-4-5' },
  steps: [
    { id: 'guide', agent: 'planner', task: 'Write a short guide to porting src/ to TypeScript.' },
    { id: 'port', each: { glob: 'src/**/*.js' }, agent: 'builder', ...form, verify: 'test -d src', retries: 2 },
    { agent: 'reviewer', task: 'Review this change: {{steps.port.diff}}', output: 'findings' },
  ],
});

/** An item takes three turns: it reads its file, writes the new one, and answers. */
function replyTo({ prompt, results }) {
  if (prompt.startsWith('Write a short guide')) return { text: GUIDE };
  if (prompt.startsWith('Review')) return { text: '{"approved":true,"findings":[]}' };
  const [, path] = /Port (\S+)/.exec(prompt);
  const calls = [
    { name: 'read', input: { path } },
    { name: 'write', input: { path: path.replace(/js$/, 'ts'), content: source(path) } },
  ];
  return results.length < calls.length ? { calls: [calls[results.length]] } : { text: `Ported ${path}.` };
}

async function bill(title, form, cli) {
  const cache = promptCache();
  const server = await modelServer(async (request) => {
    const { usage, begin } = cache(request.body);
    const reply = replyTo(request);
    await sleep(FIRST_TOKEN_MS);
    begin();
    return { ...reply, usage: { ...usage, output: Math.ceil(JSON.stringify(reply).length / BYTES_PER_TOKEN) } };
  });
  const sources = Object.fromEntries(files.map((file) => [file, source(file)]));
  const env = { ANTHROPIC_BASE_URL: server.url, ANTHROPIC_API_KEY: 'dummy-key-0123456789' };
  const { code, stderr, json } = await project({ 'team.yaml': teamWith(form), ...sources }, { env, cli }).run();
  await server.close();
  if (code !== 0 || json.files.length !== FILES) throw new Error(stderr);
  const { cached, cacheWrite } = server.tally;
  const usd = sonnetBill(server.tally);
  const reported = `reported $${json.usage.costUsd.toFixed(3)}`;
  console.log(`  ${title.padEnd(26)}$${usd.toFixed(3)} (${reported}), ${cacheWrite} tokens written, ${cached} read`);
  return usd;
}

const other = process.argv[2] && resolve(process.argv[2]);
console.log(`${FILES} files and a guide of ${GUIDE_TOKENS} tokens`);
const baseline = await bill(`${other ? 'other build, ' : ''}in the task`, FORMS['in the task'], other ?? CLI);
if (other) await bill('other build, as context', FORMS['as context'], other);
for (const name of ['as `brief`', 'as context']) {
  judge(`${name}, over the baseline`, (await bill(name, FORMS[name], CLI)) / baseline, { most: 0.5 });
}
