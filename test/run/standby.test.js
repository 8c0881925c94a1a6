/** `standby` and `waitForQuota`. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { modelServer } from '../support/model-server.js';
import { until } from '../support/project.js';
import { logOf, stepsOf, withTeam } from '../support/teams.js';
import { log, resume } from './support.js';

const spent = (seconds) => ({
  status: 429,
  headers: seconds === undefined ? {} : { 'retry-after': String(seconds) },
  error: { code: 'insufficient_quota' },
});
const bash = (command) => ({ calls: [{ name: 'bash', input: { command } }] });

/** Every model of the provider `mock` is answered by the handler of its name. */
async function withModels(team, handlers) {
  const server = await modelServer((request) => handlers[request.model](request));
  onTestFinished(() => server.close());
  const providers = { mock: { baseUrl: `${server.url}/v1`, price: { input: 1, output: 10 } } };
  const p = withTeam({ providers, ...team, defaults: { model: 'mock/first', ...team.defaults } });
  return Object.assign(p, { asked: () => server.requests.map(({ model }) => model) });
}

const STANDBY = { standby: [{ model: 'mock/second' }] };
const work = (more) => ({ agent: 'dev', task: 'Work.', ...more });
/** Writes a line, and then meets `failure`. */
const halfway =
  (failure) =>
  ({ results }) =>
    results.length ? failure : bash('echo first >> a');
const finishing = ({ results }) => (results.length ? 'Done.' : bash('echo second >> a'));

describe('a standby', () => {
  test.for([
    ['a spent quota', spent()],
    ['a dead login', { status: 401 }],
    ['a provider that stays down', { status: 503, headers: { 'retry-after': '0' } }],
  ])('goes on with the work so far after %s', async ([, failure]) => {
    let told;
    function second(request) {
      told ??= request.prompt;
      return finishing(request);
    }
    const p = await withModels(
      { defaults: STANDBY, steps: [work({ verify: 'true' })] },
      { first: halfway(failure), second },
    );
    const { code, stderr } = await p.run();
    expect([code, p.read('a')], stderr).toEqual([0, 'first\nsecond\n']);
    expect(told).toMatch(/^Work\.\n\nAn agent may have begun/);
    expect((await p.pancode(['cost', 'last'])).stdout).toMatch(/^(?=.*first)(?=.*second)/s);
  });

  test('is not used for a request that is wrong', async () => {
    const first = () => ({ status: 400 });
    const p = await withModels({ defaults: STANDBY, steps: [work()] }, { first });
    expect([(await p.run()).json.cause, p.asked()]).toEqual(['job', ['first']]);
  });

  test('is used until the reset and no longer, and the first is not asked meanwhile', async () => {
    let refused = false;
    function first() {
      if (refused) return 'By the first.';
      refused = true;
      return spent(2);
    }
    const steps = [work({ each: [1, 2], concurrency: 1 }), { run: 'sleep 2' }, work({ id: 'later' })];
    const p = await withModels({ defaults: STANDBY, steps }, { first, second: () => 'By the second.' });
    await p.run();
    expect(p.asked()).toEqual(['first', 'second', 'second', 'first']);
  });

  test('may be another agent, which is held to the scope of the first', async () => {
    const agents = { dev: { scope: 'a', standby: ['local'] }, local: { command: 'touch b' } };
    const p = await withModels({ agents, steps: [work()] }, { first: () => spent() });
    expect((await p.run()).json.cause).toBe('scope');
  });
});

describe('with no standby', () => {
  test('the run fails and says when the quota renews, while steps that do not need it go on', async () => {
    const steps = [work({ each: [1, 2, 3], concurrency: 1, retries: 2 }), { id: 'other', needs: [], run: 'sleep 0.5' }];
    const p = await withModels({ limits: { waitForQuota: '10m' }, steps }, { first: () => spent(3600) });
    const result = await p.run();
    const { status, cause, resetsAt } = result.json;
    expect([status, cause, stepsOf(result).other.status, p.asked()]).toEqual([
      'failed',
      'quota',
      'succeeded',
      ['first'],
    ]);
    expect(Math.round((Date.parse(resetsAt) - Date.now()) / 600_000)).toBe(6);
    expect(stepsOf(result)['dev[3]']).toMatchObject({ cause: 'quota', resetsAt });
  });

  test('waitForQuota says when it will go on, counts against no timeout, and frees its slot and its seat', async () => {
    let calls = 0;
    const first = () => (++calls === 1 ? spent(5) : 'Done.');
    const steps = [
      { chain: [work({ verify: log('checked') })], timeout: '4s' },
      { id: 'wait', needs: [], run: 'true' },
      { run: 'touch b', verify: log('other') },
    ];
    const p = await withModels({ limits: { waitForQuota: '1m', concurrency: 1 }, steps }, { first });
    const { code, stderr } = await p.run();
    expect([code, logOf(p).slice(0, 2)], stderr).toEqual([0, ['other', 'checked']]);
    expect(stderr).toMatch(/waiting for the quota of api mock\/first; going on at \w{3} \w{3} \d\d \d{4} \d\d:\d\d/);
  });

  test('a kill during the wait loses nothing', async () => {
    let first = halfway(spent(1000));
    const team = { limits: { waitForQuota: '1h' }, steps: [work()] };
    const p = await withModels(team, { first: (request) => first(request) });
    const { child, seen, done } = p.start(['run', 'team.yaml']);
    await until(() => seen.stderr.includes('going on at'));
    const { json } = await p.pancode(['show', 'last', '--json']);
    expect(Date.parse(json.steps[0].resetsAt)).toBeGreaterThan(Date.now());
    child.kill('SIGKILL');
    await done;
    first = finishing;
    expect([(await resume(p)).code, p.read('a')]).toEqual([0, 'first\nsecond\n']);
  });
});

test('the edits of a retry outlast a resume that meets the spent quota again', async () => {
  const replies = ['Done.', bash('touch a'), spent(), spent(), bash('touch b'), 'Done.'];
  const p = await withModels({ steps: [work({ verify: 'test -e b', retries: 1 })] }, { first: () => replies.shift() });
  await p.run();
  await resume(p);
  expect((await resume(p)).json.files).toEqual(['a', 'b']);
});
