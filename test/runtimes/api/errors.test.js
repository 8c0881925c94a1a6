import { expect, test } from 'vitest';
import { faultOf } from '../../../src/runtimes/api/errors.ts';
import { apiProject, byStep, call, KEY, repliesProject } from '../../support/api.js';
import { modelServer } from '../../support/model-server.js';
import { until } from '../../support/project.js';
import { behindTls, hasOpenssl } from '../../support/tls.js';

const NOW = { 'retry-after': '0' };
const TOO_LONG = { attempts: 1, fatal: undefined, reason: expect.stringContaining('do not fit the context of m1') };
const inTurn = (replies) => () => replies.shift();

test.each(['anthropic', 'openai', 'responses', 'google'])(
  'on %s, HTTP errors are retried free, and a broken reply counts as spent',
  async (protocol) => {
    const plans = {
      status: [{ status: 429, headers: NOW }, { status: 503, headers: NOW }, 'Whole.'],
      reset: [{ text: 'Half of it', cut: 'reset', headers: NOW }, 'Whole.'],
      end: [{ text: 'Half of it', cut: 'end', headers: NOW }, 'Whole.'],
      event: [{ text: 'Half of it', error: {}, headers: NOW }, 'Whole.'],
    };
    const steps = Object.keys(plans).map((id) => ({ id, agent: 'worker', task: id, needs: [] }));
    const p = await apiProject(({ prompt }) => plans[prompt].shift(), {
      provider: { protocol },
      agent: { tools: [], readonly: true, env: { PANCODE_MAX_OUTPUT_TOKENS: '100000' } },
      team: { steps },
    });
    const { code, json } = await p.run();
    expect([code, json.steps.map(({ output }) => output)]).toEqual([0, steps.map(() => 'Whole.')]);
    expect(Math.floor((json.usage.inputTokens + json.usage.outputTokens) / 100_000)).toBe(3);
  },
);

test('a refusal inside a 200 stream costs nothing, and its wait is kept', async () => {
  const times = [];
  const limit = {
    type: 'tokens',
    code: 'rate_limit_exceeded',
    message: 'Rate limit reached. Please try again in 0.8s.',
  };
  const timed = (reply) => () => times.push(performance.now()) && reply;
  const p = await repliesProject(
    {
      responses: [timed({ error: limit, after: 1 }), timed('Done.')],
      openai: [{ error: { ...limit, message: 'Please try again in 20ms.' }, after: 1 }, 'Done.'],
      anthropic: [
        { error: { message: 'Overloaded' }, after: 0, headers: NOW },
        { error: {}, after: 1, headers: NOW },
        'Done.',
      ],
      google: [{ error: { message: 'The model is overloaded.' }, after: 0, headers: NOW }, 'Done.'],
    },
    { protocolOf: (name) => name },
  );
  const { code, json } = await p.run();
  expect(code).toBe(0);
  expect(json.usage).toMatchObject({ inputTokens: 400, outputTokens: 40, costUsd: 0.00048 });
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(800);
});

test.each([
  ['responses', { error: { type: 'insufficient_quota', code: 'insufficient_quota' }, after: 1 }],
  ['google', { status: 429, error: { message: 'Your project has exceeded its monthly spending cap.' } }],
])('on %s, a spent quota in %j stops the run at once, at no cost', async (protocol, reply) => {
  const p = await apiProject(() => reply, { provider: { protocol }, agent: { readonly: true } });
  const { code, json, stderr } = await p.run();
  expect(code).toBe(1);
  expect(stderr).toContain('its quota is spent');
  expect(p.server.requests).toHaveLength(1);
  expect(json.usage.costUsd).toBe(0);
});

test('a request over the limit for a whole minute is not sent again', async () => {
  const message = 'Request too large for m1 on tokens per min (TPM): Limit 30000, Requested 45000.';
  const p = await repliesProject({ large: { status: 429, error: { message } } });
  const { json } = await p.run();
  expect(byStep(json, 'reason').large).toMatch(/Request too large.*lower PANCODE_MAX_OUTPUT_TOKENS/);
  expect(p.server.requests).toHaveLength(1);
});

test('one Retry-After holds back every worker of the provider', async () => {
  let throttledAt;
  const times = [];
  const p = await apiProject(
    async ({ prompt, results }) => {
      if (prompt === 'first' && !throttledAt) {
        await until(() => p.server.requests.length === 2);
        throttledAt = performance.now();
        return { status: 429, headers: { 'retry-after': '1' } };
      }
      if (prompt === 'second' && !results.length) {
        await until(() => run.seen.stderr.includes('trying again'));
        return { calls: [call('ls')] };
      }
      times.push(performance.now() - throttledAt);
      return 'Done.';
    },
    {
      agent: { readonly: true },
      team: { steps: ['first', 'second'].map((task) => ({ agent: 'worker', task, needs: [] })) },
    },
  );
  const run = p.start(['run', 'team.yaml']);
  expect((await run.done).code).toBe(0);
  expect(times).toHaveLength(2);
  expect(Math.min(...times)).toBeGreaterThanOrEqual(1000);
});

test('a timeout ends a back-off and a request in flight', async () => {
  const step = (task) => ({ agent: 'worker', task, needs: [], timeout: '1500ms' });
  const p = await apiProject(
    async ({ prompt, closed }) => {
      await (prompt === 'hangs' ? closed : until(() => p.server.requests.length === 2));
      return { status: 429, headers: { 'retry-after': '600' } };
    },
    { agent: { readonly: true }, team: { steps: [step('hangs'), step('waits')] } },
  );
  const { code, json } = await p.run();
  expect([code, p.server.requests.length]).toEqual([1, 2]);
  expect(Math.floor(json.usage.inputTokens / 16_384)).toBe(1);
});

test('a bad key stops the run at once, says what to set, and can be resumed', async () => {
  const p = await apiProject(inTurn([{ status: 401, error: { message: `bad key ${KEY}` } }, 'Done.']), {
    team: { steps: [{ agent: 'worker', task: 'Do it.', retries: 3, allowFailure: true }] },
  });
  const { code, stderr, json } = await p.run();
  expect([code, p.server.requests.length, json.usage.inputTokens]).toEqual([1, 1, 0]);
  expect(stderr).toMatch(/HTTP 401.*set MOCK_KEY to a valid key/);
  expect(stderr).not.toContain(KEY);
  expect(await p.pancode(['resume', 'last'])).toMatchObject({ code: 0, stdout: 'Done.\n' });
});

test('an error that never clears, a closed port and a redirect each fail, at no cost', async () => {
  const [closed, elsewhere] = [await modelServer(() => ''), await modelServer(() => 'Done.')];
  await closed.close();
  const replies = {
    busy: { status: 500, headers: NOW },
    moved: { status: 307, headers: { location: `${elsewhere.url}/chat/completions` } },
  };
  const p = await apiProject(({ model }) => replies[model]);
  p.write({
    'team.yaml': {
      providers: { up: { baseUrl: p.server.url }, down: { baseUrl: closed.url } },
      agents: { busy: { model: 'up/busy' }, moved: { model: 'up/moved' }, gone: { model: 'down/m1' } },
      workflow: 'collaborate',
    },
  });
  const { code, json, stderr } = await p.run(['Do it.']);
  await elsewhere.close();
  expect([code, json.usage.inputTokens, elsewhere.requests.length]).toEqual([1, 0, 0]);
  expect(stderr).toMatch(/HTTP 500.*tried 8 times/);
  expect(stderr).toMatch(/HTTP 307.*redirect/);
  expect(stderr).toMatch(/down could not be reached.*ECONNREFUSED/);
});

test.runIf(hasOpenssl)(
  'over TLS, a server is believed only with a trusted certificate, and a dropped request counts as spent',
  async () => {
    const p = await apiProject(() => 'Done.');
    const front = await behindTls(p, { drops: 1 });

    const untrusted = await p.run();
    expect([untrusted.code, untrusted.json.usage.inputTokens, front.requests]).toEqual([1, 0, 0]);
    const { json } = await p.run([], { env: front.trust });
    expect([json.text, Math.floor(json.usage.inputTokens / 16_384)]).toEqual(['Done.', 1]);
  },
);

test('a login that is refused over plain HTTP may be the one at the proxy', () => {
  const request = { response: new Response('', { status: 401 }), proxy: { variable: 'HTTP_PROXY' } };
  const { reason } = faultOf({ message: 'no' }, request, { provider: 'mock', id: 'm1', baseUrl: 'http://127.0.0.1' });
  expect(reason).toContain('or check HTTP_PROXY');
});

test.each([
  [400, {}, '{"error":{"message":"prompt is too long"}}', TOO_LONG],
  [400, {}, '{"error":{"message":"The input token count (9) exceeds the maximum"}}', TOO_LONG],
  [200, {}, '{"error":{"code":"context_length_exceeded"}}', TOO_LONG],
  [500, {}, '{"error":{"message":"the request exceeds the available context size"}}', TOO_LONG],
  [200, {}, '{"error":{"type":"server_error"}}', { lost: true, attempts: 3 }],
  [400, {}, '{"error":{"failed_generation":"invalid_api_key"}}', { attempts: 1, fatal: undefined }],
  [413, {}, '', TOO_LONG],
  [400, {}, '{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}', { fatal: 'auth' }],
  [400, {}, '{"error":{"message":"Your credit balance is too low"}}', { fatal: 'quota' }],
  [402, {}, '', { fatal: 'quota' }],
  [403, {}, '', { fatal: 'auth' }],
  [404, {}, '', { attempts: 1, reason: expect.stringContaining("model's name") }],
  [429, {}, '{"error":{"code":"insufficient_quota"}}', { fatal: 'quota' }],
  [429, {}, '{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}', { fatal: 'quota' }],
  [429, { 'retry-after': '86400' }, '', { fatal: 'quota' }],
  [429, {}, '{"message":"You exceeded your current quota","retryDelay": "7s"}', { shared: true, wait: 7000 }],
  [429, { 'retry-after-ms': '250', 'retry-after': '1' }, '', { wait: 250 }],
  [503, { 'retry-after': new Date(0).toUTCString() }, '', { wait: expect.toSatisfy((wait) => wait <= 0) }],
  [529, { 'retry-after': 'soon' }, '', { shared: true, wait: undefined }],
])('HTTP %i with %j and %s', (status, headers, responseBody, expected) => {
  const endpoint = { provider: 'mock', id: 'm1', baseUrl: 'http://127.0.0.1' };
  const fault = faultOf({ message: 'no', responseBody }, { response: new Response('', { status, headers }) }, endpoint);
  expect(fault).toMatchObject({ lost: false, ...expected });
});
