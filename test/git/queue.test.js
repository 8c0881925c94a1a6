import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, readdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { identityOf } from '../../src/process/identity.ts';
import { project, until } from '../support/project.js';
import { gitWithStore } from '../support/store.js';
import { land, lines, open, work } from './support.js';

async function prepared(scripts, files = {}) {
  const p = project({ a: lines(30), ...files });
  const checkout = await open(p);
  const changes = [];
  for (const script of scripts) changes.push(await work(p, checkout, script));
  p.git = (...args) => gitWithStore(p, checkout, ...args);
  return { p, checkout, changes };
}

/** A check that notes the files of each tree that it sees. */
function check(p, fails = () => false, key = 'check') {
  const seen = [];
  const run = async ({ tree }) => {
    seen.push(p.git('ls-tree', '--name-only', tree).split('\n').join(' '));
    return fails(seen.at(-1), seen.length) ? 'it failed' : undefined;
  };
  return { key, run, seen };
}

const statuses = async (landings) => (await Promise.all(landings)).map(({ status }) => status);

test('a change is verified once, and an empty one is not recorded', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'true']);
  const verify = check(p);
  const records = [];
  for (const change of changes) await land(checkout, change, { verify, record: (made) => records.push(made) });
  expect(verify.seen).toEqual(['a b']);
  expect(records).toEqual([changes[0]]);
});

test('waiting landings are verified together, by each distinct check, and recorded one after another', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c', 'touch d']);
  const [one, two] = [check(p), check(p, undefined, 'other')];
  const records = [];
  const record = (made) => records.push(made);
  const landings = changes.map((change, at) => land(checkout, change, { verify: at ? one : two, record }));
  expect(await statuses(landings)).toEqual(['landed', 'landed', 'landed']);
  expect([one.seen, two.seen]).toEqual([['a b c d'], ['a b c d']]);
  expect(records.map(({ base }) => base)).toEqual([changes[0].base, records[0].tree, records[1].tree]);
  expect(records[2].tree).toBe(await checkout.snapshot());
});

test('a group that fails is split, and what conflicted only with the culprit still lands', async () => {
  const { p, checkout, changes } = await prepared(['touch bad; sed -i 1s/$/x/ a', 'sed -i 1s/$/y/ a', 'touch c']);
  p.write({ user: '' });
  const verify = check(p, (files) => files.includes('bad'));
  const results = await Promise.all(changes.map((change) => land(checkout, change, { verify })));
  expect(results).toMatchObject([
    { status: 'unverified', failure: 'it failed' },
    { status: 'landed' },
    { status: 'landed' },
  ]);
  expect(p.git('status', '--short')).toBe(' M a\n?? c\n?? user');
});

test('when the first half of a failed group lands, the same tree is not verified again', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch bad']);
  const verify = check(p, (files) => files.includes('bad'));
  expect(await statuses(changes.map((change) => land(checkout, change, { verify })))).toEqual(['landed', 'unverified']);
  expect(verify.seen).toEqual(['a b bad', 'a b']);
});

test('those whose own checks pass land together, and the one whose check failed is tried after them', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c', 'touch d']);
  const checks = [check(p, () => true, 'b'), check(p, undefined, 'c'), check(p, undefined, 'd')];
  const landings = changes.map((change, at) => land(checkout, change, { verify: checks[at] }));
  expect(await statuses(landings)).toEqual(['unverified', 'landed', 'landed']);
  expect(checks.map(({ seen }) => seen)).toEqual([['a b c d'], ['a b c d', 'a c d'], ['a b c d', 'a c d']]);
});

test.each([
  ['lands', false, ['a b c']],
  ['fails', true, ['a b c', 'a c']],
])('a check starts on top of a slow one ahead of it, and counts only if that lands: it %s', async (_, fails, seen) => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c']);
  const quick = check(p, undefined, 'quick');
  let second;
  async function run() {
    second = land(checkout, changes[1], { verify: quick });
    await until(() => quick.seen.length > 0);
    expect(p.exists('c')).toBe(false);
    return fails ? 'it failed' : undefined;
  }
  const first = await land(checkout, changes[0], { verify: { key: 'slow', run } });
  expect([first.status, (await second).status, quick.seen]).toEqual([fails ? 'unverified' : 'landed', 'landed', seen]);
});

test('a landing waits for writers, which do not wait for it, and can be withdrawn meanwhile', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c']);
  const first = await checkout.write();
  const stop = new AbortController();
  const landings = [land(checkout, changes[0], { signal: stop.signal }), land(checkout, changes[1])];
  const second = await checkout.write();
  first();
  first();
  stop.abort();
  expect(await landings[0]).toEqual({ status: 'withdrawn' });
  expect(await checkout.snapshot()).toBe(changes[0].base);
  second();
  await landings[1];
  expect(p.git('status', '--short')).toBe('?? c');
});

test('a check that is stopped with its step does not fail the rest of the group', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c']);
  const stop = new AbortController();
  const stopped = check(p, () => !stop.abort());
  const landings = [
    land(checkout, changes[0], { verify: stopped, signal: stop.signal }),
    land(checkout, changes[1], { verify: check(p, undefined, 'other') }),
  ];
  expect(await statuses(landings)).toEqual(['withdrawn', 'landed']);
  expect(p.git('status', '--short')).toBe('?? c');
});

test('an edit during a check is checked too, but a log that never rests does not block the landing', async () => {
  const { p, checkout, changes } = await prepared(['touch b', 'touch c', 'touch d']);
  p.write({ user: '' });
  const edited = check(p, (files) => p.write({ late: '' }) ?? files.includes('late'));
  expect(await land(checkout, changes[0], { verify: edited })).toMatchObject({ status: 'unverified' });
  const logging = check(p, () => appendFileSync(p.path('log'), 'more\n'));
  expect(await land(checkout, changes[1], { verify: logging })).toMatchObject({ status: 'landed' });
  expect(p.read('log')).toBe('more\nmore\n');
  const churning = check(p, (_, count) => p.write({ [`new${count}`]: '' }));
  expect((await land(checkout, changes[2], { verify: churning })).reason).toMatch(/kept changing/);
});

test.each([
  ['another line', 30, 'landed', 'line 1 agent'],
  ['the same line', 1, 'conflict', 'line 1 user'],
])("a user's edit of %s, just before the files change, is not overwritten", async (_, line, status, top) => {
  const { p, checkout, changes } = await prepared(['sed -i "1s/$/ agent/" a']);
  const records = [];
  const record = (made) => records.push(made) === 1 && p.sh(`sed -i "${line}s/$/ user/" a`);
  expect(await land(checkout, changes[0], { record })).toMatchObject({ status });
  expect(p.read('a')).toContain(`line ${line} user`);
  expect(p.read('a').split('\n')[0]).toBe(top);
  expect(records[1]).toEqual({ base: records[0].tree, tree: records[0].base });
});

test('a file that was only touched is no obstacle', async () => {
  const { p, checkout, changes } = await prepared(['echo new > a']);
  p.sh('touch -t 200101010000 a');
  const records = [];
  await land(checkout, changes[0], { record: (made) => records.push(made) });
  expect([p.read('a'), records.length]).toEqual(['new\n', 1]);
});

test.each([
  ['at its path', 'echo mine > x', 'echo theirs > x', 'x'],
  ['where its folder belongs', 'echo mine > x', 'mkdir -p x/y; touch x/y/z', 'x'],
  ['in a folder that it replaces', 'echo mine > dir/x', 'rm -r dir; touch dir', 'dir/x'],
])('an ignored file %s is a conflict', async (_, user, agent, file) => {
  const files = { '.gitignore': 'x\n', 'dir/kept': '' };
  const { p, checkout, changes } = await prepared([`rm .gitignore; ${agent}`, 'touch b'], files);
  p.sh(user);
  const results = await Promise.all(changes.map((change) => land(checkout, change)));
  expect(results).toMatchObject([{ status: 'conflict', files: [file] }, { status: 'landed' }]);
  expect(p.read(file)).toBe('mine\n');
});

test('a change that git cannot read is an error, and holds no other back', async () => {
  const { p, checkout, changes } = await prepared(['touch b']);
  const sound = land(checkout, changes[0]);
  const broken = land(checkout, { base: changes[0].base, tree: '1'.repeat(40) });
  await expect(broken).rejects.toThrow(/git .* failed/);
  await sound;
  expect(p.exists('b')).toBe(true);
});

test("another process's claim holds a landing back until that process is killed", async () => {
  const { p, checkout, changes } = await prepared(['touch b']);
  const holder = spawn('sleep', ['60']);
  const claim = [holder.pid, identityOf(holder.pid), hostname(), 'x'].map(encodeURIComponent).join('@');
  mkdirSync(p.path('.git/pancode/lock'), { recursive: true });
  p.write({ [`.git/pancode/lock/${claim}`]: '' });
  let killed = false;
  const seen = [];
  const landing = land(checkout, changes[0], { record: () => seen.push(killed) });
  await checkout.repo.describe(changes[0]);
  await (await checkout.fork({ tree: changes[0].tree })).release();
  killed = holder.kill('SIGKILL');
  await Promise.all([landing, once(holder, 'exit')]);
  expect(seen).toEqual([true]);
  await checkout.snapshot();
  expect(readdirSync(p.path('.git/pancode/lock'))).toEqual([]);
});
