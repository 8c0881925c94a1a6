/**
 * One step, of any kind and with two or three keys, works beside a writing sibling while its runner is killed and
 * resumed. A small model says how the run must end. PANCODE_TEST_RUNS gives more cases, and PANCODE_TEST_SEED others.
 */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../support/project.js';
import { logOf, processesOf, withModel } from '../support/teams.js';
import { billFor, log } from './support.js';

const KINDS = ['agent', 'script', 'chain', 'batch', 'team'];
const KEYS = `each until bestOf judge verify retries timeout budget env isolate onConflict cache allowFailure failIf if
  output scope`.split(/\s+/);
/** An answer costs a cent, or less if its request allows no more. */
const CEILING = 0.02;
const ANSWER = '{"n": 1}';
const HANG = 'sleep 20';

/**
 * `harsh` makes each key bite: the `if` is false, the `failIf` true, the work or its verify hangs past its `timeout`, and
 * the work fails for `allowFailure`. `variant` picks among the forms of a key.
 */
const cases = fc
  .record({
    kind: fc.constantFrom(...KINDS),
    keys: fc.shuffledSubarray(KEYS, { minLength: 2, maxLength: 3 }),
    harsh: fc.boolean(),
    variant: fc.nat(5),
    kills: fc.array(
      fc.record({
        signal: fc.constantFrom('SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGINT'),
        ticks: fc.integer({ min: 1, max: 4 }),
        ms: fc.nat(60),
      }),
      { minLength: 1, maxLength: 2 },
    ),
  })
  .filter(({ kind, keys }) => kind !== 'script' || !keys.includes('scope'));

/** What the keys of a case come to. */
function traitsOf({ kind, keys, harsh, variant }) {
  const has = Object.fromEntries(keys.map((key) => [key, true]));
  const hangs = harsh && has.timeout && (has.verify && variant % 2 ? 'verify' : 'work');
  return {
    kind,
    has,
    variant,
    hangs,
    skipped: harsh && has.if,
    rejected: harsh && has.failIf,
    broken: harsh && has.allowFailure && !hangs,
    /** The first try fails before it edits. In a batch, the member that did not fail would rightly edit again. */
    flaky: has.retries && !has.verify && kind !== 'batch',
    /** Verify fails until the work has been done twice. */
    tries: has.retries && has.verify ? 2 : 1,
    attempts: has.bestOf || has.judge ? 2 : 1,
    payer: has.budget && (kind === 'script' ? 'run' : ['step', 'agent', 'run'][variant % 3]),
    workers: { agent: ['agent'], script: ['script'] }[kind] ?? ['agent', 'script'],
    items: has.each ? ['p', 'q'] : ['x'],
    rounds: has.until ? [1, 2] : [1],
    /** With `onConflict`, the sibling appends to a file that the step appends to as well. */
    besideFile: has.onConflict ? 'shared.txt' : 'beside.txt',
  };
}

/**
 * The shell script that makes an edit, given the worker, the item and the round. It appends, so an edit that lands twice
 * shows; but not in the user's own checkout, where a step that was cut short starts again on top of its edits.
 */
const editScript = ({ has }) => `
line="$1 $2 $3\${MARK:+ $MARK}"
for file in "out-$1-$2.txt" ${has.onConflict ? 'shared.txt' : ''}; do
  if [ ! -e .git/objects/info/alternates ] && grep -qsx "$line" "$file"; then continue; fi
  echo "$line" >> "$file"
done
${log('edit')}
`;

function teamFiles(traits) {
  const { kind, has, variant, hangs, skipped, rejected, broken, flaky, tries, payer, besideFile } = traits;
  const budget = { usd: CEILING };
  const place = `${has.each ? '{{item}}' : 'x'} ${has.until ? '{{round}}' : '1'}`;
  const failOnce = '[ -e "$TMPDIR/failed-$item" ] || { touch "$TMPDIR/failed-$item"; false; }';
  const before = [hangs === 'work' && HANG, broken && 'false', flaky && kind === 'script' && failOnce];
  const script = (where) => ({
    stdin: `${where}\n`,
    run: ['read -r item round', ...before, 'sh edit.sh script $item $round', `echo '${ANSWER}'`]
      .filter(Boolean)
      .join('\n'),
  });
  const agent = (where) => ({
    agent: { tools: ['bash'], scope: has.scope && ['out-*', 'shared.txt'], ...(payer === 'agent' && { budget }) },
    task: `sh edit.sh agent ${where}`,
    context: false,
  });
  const both = (where) => [agent(where), script(where)];
  const body = {
    agent: agent(place),
    script: script(place),
    chain: { chain: both(place) },
    batch: { batch: both(place) },
    team: { team: 'sub.yaml', inputs: { place } },
  }[kind];

  const inPairs = 'for file in out-*; do [ $(($(wc -l < $file) % 2)) = 0 ]; done';
  const keys = {
    each: { each: traits.items },
    until: { until: 'round == 2' },
    bestOf: { bestOf: 2 },
    judge: { bestOf: 2, judge: 'judge' },
    verify: { verify: `${log('verify')}; ${hangs === 'verify' ? HANG : tries === 2 ? inPairs : 'ls out-*'}` },
    retries: { retries: 1 },
    timeout: { timeout: hangs ? '1s' : '5m' },
    budget: payer === 'step' && { budget },
    env: { env: { MARK: 'marked' } },
    isolate: { isolate: true },
    onConflict: { onConflict: variant % 2 ? 'resolver' : 'retry', ...(kind === 'script' && { isolate: true }) },
    cache: { cache: true },
    allowFailure: { allowFailure: true },
    failIf: { failIf: rejected ? 'self.ok' : '!self.ok' },
    if: { if: skipped ? '1 > 2' : '1 < 2' },
    output: { output: kind === 'batch' ? { type: 'array' } : { type: 'object', required: ['n'] } },
  };
  const agents = {
    sibling: { command: `echo beside >> ${besideFile}; ${log('beside')}` },
    ...(has.judge && { judge: { command: `echo '{"attempt": 2}'` } }),
    ...(has.onConflict && variant % 2 && { resolver: { command: "sed -i '/^[<=>|]/d' shared.txt" } }),
  };
  const steps = [
    Object.assign({ id: 'subject' }, body, ...Object.keys(has).map((key) => keys[key])),
    { agent: 'sibling', task: 'Write.', needs: [], onConflict: 'retry' },
  ];
  return {
    'team.yaml': { agents, steps, ...(payer === 'run' && { budget }) },
    'sub.yaml': { inputs: { place: { type: 'string' } }, steps: both('{{inputs.place}}') },
    'edit.sh': editScript(traits),
    'shared.txt': 'start\n',
  };
}

const commandOf = ({ prompt }) => /^sh edit\.sh agent (?<item>\w) (?<round>\d)/.exec(prompt);

/** The scripted model: it runs the command that its task names, and then answers. */
function modelFor({ hangs, broken, flaky }) {
  const failed = new Set();
  return async (request) => {
    const { 0: command, groups } = commandOf(request);
    if (hangs === 'work') await Promise.race([request.closed, sleep(20_000, undefined, { ref: false })]);
    if (broken || hangs === 'work') return { status: 400 };
    if (flaky && !failed.has(groups.item)) {
      failed.add(groups.item);
      return { status: 400 };
    }
    if (request.messages.at(-1).results.length === 0) return { calls: [{ name: 'bash', input: { command } }] };
    return { text: ANSWER, usage: { output: Math.min(1000, request.cap) } };
  };
}

/** The status and the lines, as `FILE: LINE`, that a run with enough budget ends with. */
function expectedOf({ has, hangs, skipped, rejected, broken, tries, workers, items, rounds, besideFile }) {
  const lines = ['shared.txt: start', `${besideFile}: beside`];
  if (skipped || broken || hangs) {
    return { status: skipped || has.allowFailure ? 'succeeded' : 'failed', lines: lines.sort() };
  }
  for (const worker of workers) {
    for (const item of items) {
      for (const file of [`out-${worker}-${item}.txt`, ...(has.onConflict ? ['shared.txt'] : [])]) {
        const edits = rounds.map((round) => `${file}: ${worker} ${item} ${round}${has.env ? ' marked' : ''}`);
        lines.push(...Array(tries).fill(edits).flat());
      }
    }
  }
  return { status: rejected ? 'rejected' : 'succeeded', lines: lines.sort() };
}

const linesOf = (p) =>
  readdirSync(p.dir)
    .filter((file) => file.endsWith('.txt'))
    .flatMap((file) =>
      p
        .read(file)
        .trimEnd()
        .split('\n')
        .map((line) => `${file}: ${line}`),
    )
    .sort();

/** The requests that each ceiling covers, and that ceiling. */
function ceilingsOf({ kind, payer, attempts }, requests) {
  // An agent's budget is for each step that uses it, and every round and attempt of a group has steps of its own.
  const inner = payer === 'agent' && kind !== 'agent';
  const purses = new Map();
  for (const request of payer ? requests : []) {
    const { item, round } = commandOf(request).groups;
    const purse = payer === 'run' ? '' : item + (inner ? round : '');
    purses.set(purse, [...(purses.get(purse) ?? []), request]);
  }
  return [...purses.values()].map((covered) => [covered, CEILING * (inner ? attempts : 1)]);
}

/** Ends each session after so many more edits, checks and requests, and gives the result of the one that gets through. */
async function runThrough(p, kills) {
  const progress = () => logOf(p).length + p.server.requests.length;
  let args = ['run', 'team.yaml', '--json'];
  for (const { signal, ticks, ms } of kills) {
    const moment = progress() + ticks;
    const { child, done } = p.start(args);
    await until(() => child.exitCode !== null || progress() >= moment);
    await sleep(ms);
    child.kill(signal);
    const result = await done;
    if (result.code !== null && result.code !== 130) return result;
    args = ['resume', 'last', '--json'];
  }
  return p.pancode(args);
}

/** Cases that a short sample seldom holds: an agent's budget under an outer retry, and a verify that hangs. */
const EXAMPLES = [
  { kind: 'chain', keys: ['budget', 'retries', 'verify'], harsh: false, variant: 1, kills: [] },
  {
    kind: 'script',
    keys: ['timeout', 'verify'],
    harsh: true,
    variant: 1,
    kills: [{ signal: 'SIGKILL', ticks: 3, ms: 0 }],
  },
];

// The default seed gives every kind and every key.
const sample = fc.sample(fc.noBias(cases), {
  seed: Number(process.env.PANCODE_TEST_SEED ?? 870),
  numRuns: Number(process.env.PANCODE_TEST_RUNS ?? 14),
  examples: EXAMPLES,
});
const titleOf = ({ kind, keys, harsh, variant }) =>
  `${kind} with ${keys.join(', ')} (${harsh ? 'harsh' : 'mild'} ${variant})`;

test.each(sample.map((one) => [titleOf(one), one]))('%s', async (_, one) => {
  const traits = traitsOf(one);
  const { 'team.yaml': team, ...files } = teamFiles(traits);
  const p = await withModel(team, modelFor(traits), files);
  const { json, stderr } = await runThrough(p, one.kills);
  expect(json, stderr).toBeDefined();

  const expected = expectedOf(traits);
  const lines = linesOf(p);
  if (traits.payer && json.status === 'over-budget') {
    // What a lost request had reserved counts as spent, so it is open how far the run gets.
    const nth = (line, at, all) => `${line} (${at - all.indexOf(line) + 1})`;
    expect(expected.lines.map(nth)).toEqual(expect.arrayContaining(lines.map(nth)));
  } else {
    expect({ status: json.status, lines }, json.reason).toEqual(expected);
    const reasons = json.steps.map(({ reason }) => reason).join('\n');
    if (traits.hangs && !traits.skipped) expect(reasons).toContain('timed out after 1s');
  }

  for (const [covered, ceiling] of ceilingsOf(traits, p.server.requests)) {
    expect(billFor(covered)).toBeLessThanOrEqual(ceiling);
  }
  expect((json.usage.costUsd ?? json.usage.knownUsd ?? 0) + 1e-9).toBeGreaterThanOrEqual(billFor(p.server.requests));
  // Worktrees that are slow to delete are finished in the background.
  await until(() => processesOf(p).length === 0, 5000);
  const pools = readdirSync(p.tmp).filter((name) => name.startsWith('pancode-'));
  expect(pools.flatMap((pool) => readdirSync(join(p.tmp, pool)))).toEqual([]);
});
