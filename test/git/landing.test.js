import { spawnSync } from 'node:child_process';
import { chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { faultAt, unfinishedLandings } from '../support/landing-fault.js';
import { project } from '../support/project.js';
import { withTeam } from '../support/teams.js';
import { land, lines, open, work } from './support.js';

const isRoot = process.getuid() === 0;
const canMount = spawnSync('unshare', ['-m', 'true']).status === 0;
const modeOf = (p, file) => (lstatSync(p.path(file)).mode & 0o7777).toString(8);
const ownerOf = (p, file) => `${lstatSync(p.path(file)).uid}:${lstatSync(p.path(file)).gid}`;
const isolated = (run) => ({ steps: [{ run, isolate: true }] });

/** Every file, link and folder of the checkout, with its mode and content. */
function disk(p, folder = '.') {
  const names = readdirSync(p.path(folder)).filter((name) => !['.git', '.pancode'].includes(name));
  return names.sort().flatMap((name) => {
    const path = `${folder}/${name}`;
    const stat = lstatSync(p.path(path));
    if (stat.isSymbolicLink()) return `${path} -> ${readlinkSync(p.path(path))}`;
    if (stat.isDirectory()) return [`${path}/ ${modeOf(p, path)}`, ...disk(p, path)];
    return `${path} ${modeOf(p, path)} ${readFileSync(p.path(path))}`;
  });
}

/** Opens the checkout, makes a change with a script, and gives the function that lands it. */
async function prepare(p, script) {
  const checkout = await open(p);
  onTestFinished(() => checkout.close());
  const change = await work(p, checkout, script);
  return { checkout, change, land: (more) => land(checkout, change, more) };
}

describe('a landing that is broken at some point', () => {
  const EDITS = [
    'echo step >> a; echo step >> z; chmod +x tool; rm gone; mkdir -p new/deep; echo step > new/deep/file',
    'rm file; mkdir file; echo step > file/in; rm -r folder; echo step > folder',
    'ln -sfn z link; rm door; mkdir door; echo step > door/kept',
  ].join('; ');

  function varied() {
    const files = {
      a: 'a\n',
      z: 'z\n',
      tool: '',
      gone: 'gone\n',
      file: 'file\n',
      'folder/in/x': 'x\n',
      'room/kept': '',
    };
    const p = withTeam(isolated(EDITS), files);
    p.sh('ln -s a link; ln -s room door; echo mine >> z; chmod 600 z gone');
    return p;
  }

  function finished() {
    const p = varied();
    p.sh(EDITS);
    return disk(p);
  }

  // There are 36 points. LANDING_POINTS=all tries each of them.
  const points = (...some) => (process.env.LANDING_POINTS ? Array.from({ length: 36 }, (_, at) => at + 1) : some);

  test.each(points(3, 17, 31))('is whole or absent when call %i fails', async (point) => {
    const p = varied();
    const before = disk(p);
    const fault = faultAt(p, point, 'fail');
    const { code, stderr } = await p.run([], fault);
    expect(fault.struck()).toBeDefined();
    expect(disk(p)).toEqual(code === 0 ? finished() : before);
    if (code !== 0) expect(stderr).toContain('no space left on device');
  });

  test.each(points(3, 22))('is finished by resume after a kill at %i', async (point) => {
    const p = varied();
    expect((await p.run([], faultAt(p, point, 'kill'))).code).toBe(null);
    expect(p.read('z')).toMatch(/^z\nmine\n(step\n)?$/);
    expect((await p.pancode(['resume', 'last'])).code).toBe(0);
    expect(disk(p)).toEqual(finished());
    expect(unfinishedLandings(p)).toEqual([]);
  });

  test.each(points(29))('is reversed by undo after a kill at %i', async (point) => {
    const p = varied();
    const before = disk(p);
    expect((await p.run([], faultAt(p, point, 'kill'))).code).toBe(null);
    expect((await p.pancode(['undo', 'last'])).code).toBe(0);
    expect(disk(p)).toEqual(before);
    expect(unfinishedLandings(p)).toEqual([]);
  });

  test('is reversed by any later run, but for a file that the user has edited since', async () => {
    const p = varied();
    await p.run([], faultAt(p, 22, 'kill'));
    p.sh('echo later >> a');
    p.write({ 'team.yaml': isolated('true') });
    expect((await p.run()).code).toBe(0);
    expect(p.sh('cat a z gone file')).toBe('a\nstep\nlater\nz\nmine\ngone\nfile\n');
  });
});

test.skipIf(!canMount)('on a disk that fills, no file changes and the work can be applied later', () => {
  const script = 'echo step >> a; printf "\\0%1499999s" x >> z';
  const p = withTeam(isolated(script), { a: 'a\n', z: 'z\n' });
  p.write({
    '../inner.sh': `mkdir ../disk; mount -t tmpfs -o size=1m none ../disk; cp -R . ../disk; cd ../disk; echo mine >> z
      pancode run team.yaml 2> ../log || cat a z
      mount -o remount,size=20m ../disk; pancode apply last > /dev/null; cat a; wc -c < z`,
  });
  expect(p.sh('unshare -m bash -e ../inner.sh')).toBe('a\nz\nmine\na\nstep\n1500007\n');
  expect(p.read('../log')).toContain('no file was changed: no space left on device');
});

test.skipIf(!canMount)('a folder on another disk is changed and put back with the rest', () => {
  const script = 'echo step >> a; echo step >> far/a; rm far/b; head -c $SIZE /dev/zero > far/z';
  const p = withTeam(isolated(script), { a: 'a\n' });
  p.write({
    '../inner.sh': `mkdir far; mount -t tmpfs -o size=100k none far; echo a > far/a; echo b > far/b; chmod 600 far/a
      SIZE=200000 pancode run team.yaml 2> /dev/null || { ls -A far; cat a far/*; }
      SIZE=1 pancode run team.yaml > /dev/null 2>&1; stat -c '%n %a %s' far/*`,
  });
  expect(p.sh('umask 022; unshare -m bash -e ../inner.sh')).toBe('a\nb\na\na\nb\nfar/a 600 7\nfar/z 644 1\n');
});

test.skipIf(isRoot)('a folder that cannot be written leaves every file as it was', async () => {
  const p = project({ a: 'a\n', 'shut/b': 'b\n' });
  const { land } = await prepare(p, 'echo step | tee a shut/b');
  chmodSync(p.path('shut'), 0o555);
  onTestFinished(() => chmodSync(p.path('shut'), 0o755));
  await expect(land()).rejects.toThrow('no file was changed: shut/b: permission denied');
  expect(p.sh('cat a shut/b')).toBe('a\nb\n');
});

test.each([true, false])('a smudge filter that fails changes nothing (required: %s)', async (required) => {
  const p = project({ '.gitattributes': 'z filter=odd\n', a: 'a\n', z: 'z\n' });
  const { land } = await prepare(p, 'echo step | tee a z');
  p.sh(
    `git config filter.odd.clean cat; git config filter.odd.smudge false; git config filter.odd.required ${required}`,
  );
  await expect(land()).rejects.toMatchObject({
    name: 'UserError',
    message: expect.stringContaining('external filter'),
  });
  expect(p.sh('cat a z')).toBe('a\nz\n');
  p.sh('git config filter.odd.smudge cat');
  await land();
  expect(p.sh('cat a z')).toBe('step\nstep\n');
});

test('an edit that the user makes while the drafts are written is merged', async () => {
  const p = project({ '.gitattributes': 'z filter=slow\n', a: lines(9), z: 'z\n' });
  const { land } = await prepare(p, `printf 'step\\n' | cat - a > z; cp z a`);
  p.git('config', 'filter.slow.smudge', 'grep -q mine a || echo mine >> a; cat');
  expect(await land()).toEqual({ status: 'landed' });
  expect(p.read('a')).toBe(`step\n${lines(9)}mine\n`);
});

test('a file that the user deletes just before it is written is a conflict', async () => {
  const p = project({ a: 'a\n' });
  const { land } = await prepare(p, 'echo step > a');
  expect(await land({ record: () => p.sh('rm -f a') })).toMatchObject({ status: 'conflict', files: ['a'] });
});

test('files are written by the attributes that land with them', async () => {
  const p = project({ '.gitattributes': '*.bat text\n' });
  await (await prepare(p, 'echo "*.bat eol=crlf" > .gitattributes; echo step > go.bat')).land();
  expect(p.read('go.bat')).toBe('step\r\n');
});

test('files keep their permissions, and the executable bit follows the change', async () => {
  const p = project({ secret: 'a', shared: 'b', private: 'c', tool: 'd', moved: 'e', 'only/old': 'f' });
  p.sh('chmod 600 secret moved; chmod 664 shared; chmod 640 private; chmod 750 tool; chmod 700 only');
  const script = 'echo step | tee secret shared only/new; chmod +x private; chmod -x tool; mv moved there; rm only/old';
  await (await prepare(p, script)).land();
  const modes = ['secret', 'shared', 'private', 'tool', 'there', 'only'].map((file) => modeOf(p, file));
  expect(modes).toEqual(['600', '664', '750', '640', '600', '700']);
});

test.skipIf(!isRoot)("root leaves files to their owners, and new ones to their folder's", async () => {
  const p = project({ 'team/a': 'a\n' });
  p.sh('chown 1001:2001 team/a; chown 1002:2002 team; chmod 2775 team');
  await (await prepare(p, 'mkdir team/sub; echo step | tee team/a team/b team/sub/c')).land();
  const owners = ['a', 'b', 'sub', 'sub/c'].map((file) => ownerOf(p, `team/${file}`));
  expect(owners).toEqual(['1001:2001', '1002:2002', '1002:2002', '1002:2002']);
  expect(modeOf(p, 'team/sub')).toMatch(/^2/);
});

test('with core.ignorecase, a rename that changes only case lands', async () => {
  const p = project({ '.gitignore': '*.log\n', readme: 'text\n', 'lib/a': 'a\n' });
  p.git('config', 'core.ignorecase', 'true');
  const { checkout, change, land } = await prepare(p, 'mv readme README; mv lib x; mv x Lib; touch OUT.LOG');
  expect(await land()).toEqual({ status: 'landed' });
  expect(p.sh('LC_ALL=C ls -d *; cat README Lib/a')).toBe('Lib\nREADME\ntext\na\n');
  p.sh('touch .git/index');
  expect(await checkout.snapshot()).toBe(change.tree);
});

describe('a merge driver that drops a side', () => {
  async function edited(driver, line) {
    const p = project({ '.gitattributes': 'a merge=odd\n', a: lines(9) });
    p.git('config', 'merge.odd.driver', driver);
    const { land } = await prepare(p, `sed 1s/line/step/ a > b; mv b a`);
    p.write({ a: lines(9).replace(`line ${line}`, `mine ${line}`) });
    return { p, landed: await land() };
  }

  test.each(['true', 'cp %B %A'])('is not used: %s', async (driver) => {
    const { p } = await edited(driver, 9);
    expect(p.sh('grep -v line a')).toBe('step 1\nmine 9\n');
  });

  test('does not settle an overlap', async () => {
    const { landed } = await edited('git merge-file --ours %A %O %B', 1);
    expect(landed).toMatchObject({ status: 'conflict', files: ['a'] });
  });
});

test.skipIf(process.platform !== 'linux')('catching up puts no markers in a file whose name is not UTF-8', async () => {
  const p = project();
  p.sh(String.raw`echo old > $'\xff'`);
  const { checkout, change } = await prepare(p, String.raw`echo step > $'\xff'`);
  p.sh(String.raw`echo mine > $'\xff'`);
  const tree = await checkout.snapshot();
  expect(await checkout.repo.catchUp([change], tree)).toEqual({ tree, conflicts: ['\uFFFD'] });
});
