import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { project, until } from '../support/project.js';
import { runFolder, withTeam } from '../support/teams.js';
import { keptRefs, land, lines, open, waitFor, work } from './support.js';

const GC = 'git reflog expire --expire=now --all; git gc -q --prune=now';
const DATA = randomBytes(300_000);

const stores = (p) => readdirSync(p.path('.git/pancode/stores'));
const bytesIn = (p, folder) => Number(p.sh(`find ${folder} -type f -exec cat {} + | wc -c`));
const hasObject = (p, id) => p.git('cat-file', '--batch-all-objects', '--batch-check').includes(id);
const isolated = (run, more) => ({ run, isolate: true, ...more });
const held = `touch "$TMPDIR/held"; ${waitFor('go')}`;

/** Starts the team, and waits until a step is `held`. */
async function hold(p, ...args) {
  const run = p.start(['run', 'team.yaml', ...args]);
  await until(() => existsSync(join(p.tmp, 'held')));
  return run;
}

const letGo = (p) => writeFileSync(join(p.tmp, 'go'), '');

test.each([
  ['the index', 'git add a', 'git reset -q'],
  ['a stash', 'git stash -q; git stash apply -q', 'git stash drop -q'],
  ['a commit that is reset', 'git commit -qam mine', 'git reset -q HEAD^'],
  ['a packed commit that is reset', 'git commit -qam mine; git gc -q', 'git reset -q HEAD^'],
  ['nothing', 'git hash-object -w a', ':'],
])('gc takes nothing from a run that only %s held for the user', async (_, keep, drop) => {
  const p = project({ a: lines(9) });
  const checkout = await open(p);
  await checkout.snapshot();
  p.sh(`echo mine >> a; ${keep}`);
  const id = p.git('hash-object', 'a');
  const base = await checkout.snapshot();
  p.sh('cp a ../saved; sed -i 1s/.*/one/ a');
  const change = { base, tree: await checkout.snapshot() };
  p.sh(`cp ../saved a; ${drop}; echo later >> a; ${GC}`);
  expect(hasObject(p, id)).toBe(false);
  expect(await land(checkout, change)).toEqual({ status: 'landed' });
  expect(p.read('a')).toBe(`${lines(9).replace('line 1', 'one')}mine\nlater\n`);
});

test("gc does not take a step's result that the user happened to have", async () => {
  const p = project({ a: 'a\n' });
  const checkout = await open(p);
  const change = await work(p, checkout, `echo new > b; git -C '${p.dir}' hash-object -w "$PWD/b"`);
  p.sh(GC);
  await land(checkout, change);
  expect(p.read('b')).toBe('new\n');
});

test('a run keeps no copy of a file that no step touched, and is undone after gc', async () => {
  const steps = [isolated('echo one >> dir/notes'), isolated('echo two >> a; false')];
  const p = withTeam({ steps }, { a: 'a\n' });
  p.write({ 'dir/data': DATA, 'dir/notes': 'mine\n' });
  const before = bytesIn(p, '.git');
  expect((await p.run(['--cache'])).code).toBe(1);
  expect(bytesIn(p, '.git .pancode') - before).toBeLessThan(30_000);
  expect(stores(p)).toEqual([]);

  const [ref] = keptRefs(p);
  expect(p.git('show', '--format=', '--name-status', ref)).toBe('M\ta');
  expect(p.git('ls-tree', '-r', '--name-only', ref)).toBe('a\nteam.yaml');
  p.sh(`echo more >> dir/data; ${GC}; git fsck --full --strict`);
  expect((await p.pancode(['apply', 'last'])).code).toBe(0);
  expect(p.read('a')).toBe('a\ntwo\n');
  p.sh(GC);
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(p.sh('cat a dir/notes')).toBe('a\nmine\n');
  expect(statSync(p.path('dir/data')).size).toBe(DATA.length + 5);
});

test('a run is exported and undone when the history that it began on is gone', async () => {
  const agents = { dev: { command: 'sed -i 1s/.*/one/ src/a; head -c 2000000 /dev/urandom > src/big; echo done' } };
  const p = withTeam({ agents, steps: [{ agent: 'dev', task: 'Edit.' }] }, { 'src/a': lines(9), 'lib/b': 'b\n' });
  expect((await p.run()).code).toBe(0);
  p.sh(`echo mine | tee -a src/a >> lib/b; git commit -qa --amend -m again; ${GC}`);
  await p.pancode(['export', 'last', '-o', 'case.yaml']);
  expect(parse(p.read('case.yaml')).files['src/a']).toBe(lines(9));
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(p.sh('cat src/a lib/b; ls src')).toBe(`${lines(9)}mine\nb\nmine\na\n`);
});

test('a change from a pack merges where the folder of a file that it lacks has been moved', async () => {
  const p = project({ a: 'a\n' });
  p.write({ 'dir/data': lines(50) });
  const first = await open(p);
  const change = await work(p, first, 'echo new > dir/new');
  const file = join(p.tmp, 'changes.pack');
  await first.repo.pack([change], file);
  await first.close();

  p.sh('mv dir moved; echo more >> moved/data');
  const checkout = await open(p);
  await checkout.repo.unpack(file);
  expect(await checkout.repo.isWhole(change.tree)).toBe(false);
  const whole = await checkout.repo.madeWhole(change, await checkout.snapshot());
  expect(await checkout.repo.isWhole(whole.tree)).toBe(true);
  expect(await checkout.repo.describe(whole)).toEqual(await checkout.repo.describe(change));
  await land(checkout, change);
  expect(p.sh('ls dir moved')).toBe('dir:\nnew\n\nmoved:\ndata\n');
});

test('kept work shows only its edits where HEAD has a file in place of its folder', async () => {
  const p = project({ a: 'a\n', b: 'b\n' });
  p.sh('rm a; echo mine >> b');
  const checkout = await open(p);
  const ref = await checkout.repo.keep('run', 'step', await work(p, checkout, 'mkdir a; touch a/x; echo step >> b'));
  await checkout.close();
  p.sh(`${GC}; git fsck --full --strict`);
  expect(p.git('show', '--format=', '--numstat', ref)).toBe('0\t0\ta/x\n1\t0\tb');
});

test('a resume adds up edits to one file among files that have gone', async () => {
  const steps = [isolated('echo one >> a'), isolated('echo two >> a'), isolated('test -e "$TMPDIR/go"')];
  const p = withTeam({ steps }, { a: 'a\n' });
  p.write({ data: 'first\n' });
  expect((await p.run()).code).toBe(1);
  p.sh('git checkout -q a; echo second > data');
  letGo(p);
  expect((await p.pancode(['resume', 'last'])).code).toBe(0);
  expect(p.sh('cat a data')).toBe('a\none\ntwo\nsecond\n');
});

test('a branch is whole though its parent was reset and collected meanwhile', async () => {
  const p = withTeam({ steps: [{ run: `echo new > b; ${held}` }] });
  p.sh('echo a > a; git add a; git commit -qm second');
  const run = await hold(p, '--branch', 'work');
  p.sh(`git reset -q --hard HEAD^; ${GC}`);
  letGo(p);
  expect((await run.done).code).toBe(0);
  p.sh('git fsck --full --strict');
  expect(p.git('show', 'work:a', 'work:b')).toBe('a\nnew');
});

test.each([
  ['resume', ['resume', 'last'], 'mine\none\ntwo\n'],
  ['prune --force', ['prune', '--older-than', '0s', '--force'], 'mine\none\n'],
])("a killed run's objects outlast gc and prune, and go with %s", async (_, command, notes) => {
  const p = withTeam({ steps: [isolated('echo one >> notes'), isolated(`echo two >> notes; ${held}`)] });
  p.write({ notes: 'mine\n', data: DATA });
  const run = await hold(p);
  run.child.kill('SIGKILL');
  await run.done;
  p.sh(GC);
  await p.pancode(['prune', '--older-than', '0s']);
  expect(p.git('show', `${keptRefs(p)[0]}:notes`)).toBe('mine\none\ntwo');
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(p.read('notes')).toBe('mine\n');
  p.write({ notes: 'mine\none\n' });
  letGo(p);
  expect((await p.pancode(command)).code).toBe(0);
  expect(p.read('notes')).toBe(notes);
  expect(stores(p)).toEqual([]);
  expect(bytesIn(p, '.git .pancode')).toBeLessThan(DATA.length);
});

test('a cached step lands among files that its entry lacks', async () => {
  const p = withTeam({ steps: [isolated('echo one >> a', { cache: true })] }, { a: 'a\n' });
  p.write({ data: DATA });
  await p.run();
  p.sh(`git checkout -q a; echo '# another text' >> team.yaml; git commit -qa --amend -m again; ${GC}`);
  const { json } = await p.run();
  expect(json.steps[0].cached).toBe(true);
  expect(p.git('status', '--short')).toBe(' M a\n?? data');
  expect((await p.pancode(['undo', 'last'])).code).toBe(0);
  expect(p.read('a')).toBe('a\n');
});

test('a damaged pack is refused, and nothing is undone', async () => {
  const p = withTeam({ steps: [isolated('echo one >> a')] }, { a: 'a\n' });
  await p.run();
  writeFileSync(join(runFolder(p), 'changes.pack'), 'PACK');
  p.write({ b: 'mine\n' });
  const { code, stderr } = await p.pancode(['undo', 'last']);
  expect(code).toBe(2);
  expect(stderr).toContain('does not hold the changes');
  expect(p.read('a')).toBe('a\none\n');
});

test.skipIf(process.getuid() === 0)('a run that changes nothing works where .git may only be read', async () => {
  const p = withTeam({ steps: [{ agent: { command: 'echo looked' }, task: 'Look.', isolate: false }] });
  p.write({ untracked: 'mine\n' });
  p.sh('chmod -R a-w .git');
  const { code } = await p.run();
  p.sh('chmod -R u+w .git');
  expect(code).toBe(0);
  expect(readdirSync(p.tmp).filter((name) => name.startsWith('pancode-'))).toEqual([]);
});
