import { describe, expect, onTestFinished, test } from 'vitest';
import { Access } from '../../src/git/access.ts';
import { UserFiles } from '../../src/git/user-files.ts';
import { project } from '../support/project.js';
import { land, open } from './support.js';

/** A project that ignores `out/`, and a change that takes `out/a` from `before` to `after`. */
async function forced(before, after) {
  const p = project({ '.gitignore': 'out/\n' });
  const treeWith = (text) =>
    p
      .sh(`export GIT_INDEX_FILE="$TMPDIR/index"; git read-tree HEAD
        ${text ? `git update-index --add --cacheinfo 100644 $(echo ${text} | git hash-object -w --stdin) out/a` : ''}
        git write-tree`)
      .trim();
  const checkout = await open(p);
  onTestFinished(() => checkout.close());
  return { p, checkout, change: { base: treeWith(before), tree: treeWith(after) } };
}

test('an edit of an ignored file lands, and its neighbours stay out of snapshots', async () => {
  const { p, checkout, change } = await forced('old', 'new');
  p.write({ 'out/a': 'old\n', 'out/b': 'mine\n' });
  await checkout.cover([change]);
  expect(await land(checkout, change)).toEqual({ status: 'landed' });
  expect(p.read('out/a')).toBe('new\n');
  expect(await checkout.snapshot()).toBe(change.tree);
});

test("an ignored file that has landed stays in snapshots when the user's index changes", async () => {
  const { p, checkout, change } = await forced(undefined, 'new');
  await land(checkout, change);
  p.sh('touch .git/index');
  expect(await checkout.snapshot()).toBe(change.tree);
});

test("a different ignored file of the user's is a conflict", async () => {
  const { p, checkout, change } = await forced(undefined, 'new');
  p.write({ 'out/a': 'mine\n' });
  await checkout.cover([change]);
  expect(await land(checkout, change)).toMatchObject({ status: 'conflict', files: ['out/a'] });
  expect(p.read('out/a')).toBe('mine\n');
});

test('a writer does not seem to have made a file that was covered while it wrote', async () => {
  const { p, checkout, change } = await forced('old', 'new');
  p.write({ 'out/a': 'old\n' });
  const release = await checkout.write();
  const base = await checkout.snapshot();
  await checkout.cover([change]);
  expect(await checkout.snapshot()).toBe(base);
  release();
  expect(await checkout.snapshot()).toBe(change.base);
});

test('a file beyond a link is not covered', async () => {
  const { p, checkout, change } = await forced(undefined, 'new');
  p.sh('echo new > "$TMPDIR/a"; ln -s "$TMPDIR" out');
  const before = await checkout.snapshot();
  await checkout.cover([change]);
  expect(await checkout.snapshot()).toBe(before);
});

describe('at a path that a waiting change adds', () => {
  test.each([
    ['the same file is held', 'new\n', 'tree'],
    ["a file of the user's own stays out of snapshots", 'mine\n', 'base'],
  ])('%s', async (_, text, expected) => {
    const { p, checkout, change } = await forced(undefined, 'new');
    p.write({ 'out/a': text });
    const access = new Access(new UserFiles({ ...checkout.repo.location, index: `${p.tmp}/own-index` }));
    await access.cover([change], { waiting: true });
    expect(await access.snapshot()).toBe(change[expected]);
  });
});
