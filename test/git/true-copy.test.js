import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { expectNoWorktrees, gitState, open, sh, team } from './support.js';

/** Every file outside `.git`, with its mode and content. */
const FILES = `find . -name .git -prune -o -type f -exec cksum {} + | sort
  find . -name .git -prune -o \\( -type l -o -type d -o -perm -100 \\) -print | sort`;

describe('its place', () => {
  test('a path that leads out of the project reaches what it does from the checkout, which outlives it', async () => {
    const p = project({ a: '' });
    p.sh('mkdir ../shared; echo shared > ../shared/file; git init -q ..; ln -s "$PWD" ../alias');
    const checkout = await open(p);
    const worktree = await checkout.fork();
    expect(sh(p, worktree, 'cat ../shared/file')).toBe('shared\n');
    expect(existsSync(join(worktree.root, '../.git'))).toBe(false);
    sh(p, worktree, 'echo mine > ../alias/a');
    expect(p.read('a')).toBe('');
    await checkout.close();
    expectNoWorktrees(p);
    expect(p.read('../shared/file')).toBe('shared\n');
  });

  test('the pool is private, and outside the project even if TMPDIR is not', async () => {
    const p = project({ a: '' });
    p.env.TMPDIR = p.dir;
    const checkout = await open(p);
    expect(checkout.pool.startsWith(p.dir)).toBe(false);
    expect(statSync(checkout.pool).mode & 0o777).toBe(0o700);
    await checkout.close();
  });

  test('of a crowded folder further up, only what tools look for is linked', async () => {
    const p = project({}, { git: false });
    p.sh('touch $(seq 300) .npmrc; mkdir -p one/two; cd one/two; git init -q');
    const worktree = await (await open(p, { cwd: 'one/two' })).fork();
    expect(readdirSync(join(worktree.root, '../..'))).toEqual(['.npmrc', 'one']);
  });
});

describe('its ignored files', () => {
  function installed() {
    const p = project({ '.gitignore': 'node_modules\nout\n*.log\n', 'src/a': 'a\n' });
    for (const top of ['node_modules', 'out']) {
      p.write({ [`${top}/one/lib/x`]: '1', [`${top}/two/lib/x`]: '2', [`${top}/two/y`]: 'y', 'src/a.log': 'log' });
      p.sh(`ln -s one ${top}/link; touch -t 200001010000 ${top}/*/lib/x`);
    }
    return p;
  }

  const CHANGES = `
    swap() { mv one 0; mv two one; mv 0 two; }
    edit() { touch -r one/lib/x ../time; printf 3 > one/lib/x; touch -r ../time one/lib/x; rm ../time; }
    add() { mkdir -p three/lib; touch three/lib/x two/$'\\xc3\\xa9'; }
    drop() { rm -r two/lib; }
    mode() { chmod +x two/lib/x; }
    retype() { rm -r one link; ln -s "$HOME" one; mkdir link; }`;

  test.each(['step', 'user'])('a reused worktree is exact after each kind of change by the %s', async (who) => {
    const p = installed();
    const checkout = await open(p);
    let worktree = await checkout.fork();
    for (const change of ['swap', 'edit', 'add', 'mode', 'drop', 'retype']) {
      const script = `${CHANGES}; for top in node_modules out; do (cd $top; ${change}); done; echo more >> src/a.log`;
      sh(p, who === 'step' ? worktree : checkout, script);
      await worktree.release();
      worktree = await checkout.fork();
      expect(sh(p, worktree, FILES), change).toBe(p.sh(FILES));
    }
    expect(readdirSync(p.home)).toEqual(['.gitconfig']);
  });

  test('what has not changed is not copied again, and what the user removed goes', async () => {
    const p = installed();
    const checkout = await open(p);
    await (await checkout.fork()).release();
    const first = await checkout.fork();
    const time = () => statSync(join(first.root, 'node_modules/one/lib/x')).ctimeMs;
    const before = time();
    sh(p, first, 'mkdir node_modules/.cache');
    await first.release();
    p.sh('rm -r out');
    expect(sh(p, await checkout.fork(), FILES)).toBe(p.sh(FILES));
    expect(time()).toBe(before);
  });

  test("packages are real files, and wiping them leaves the user's", async () => {
    const p = installed();
    const verify = 'test ! -L node_modules/one && test -f .pnp.cjs && rm -r node_modules/one/ .pnp.cjs';
    p.write({ '.git/info/exclude': '.pnp.*', '.pnp.cjs': '', 'team.yaml': team(['touch b'], { verify }) });
    expect(await p.run()).toMatchObject({ code: 0 });
    expect(p.sh('cat node_modules/*/lib/x .pnp.cjs')).toBe('112');
  });

  test('a copy that takes long shows progress', async () => {
    const p = installed();
    p.write({ '../bin/cp': `#!/bin/sh\nuntil [ -e "${p.tmp}/shown" ]; do sleep 0.05; done; exec /bin/cp "$@"\n` });
    p.sh('chmod +x ../bin/cp');
    p.env.PATH = `${p.path('../bin')}:${p.env.PATH}`;
    await (await open(p)).fork({ progress: (message) => p.write({ '../tmp/shown': message }) });
    expect(p.read('../tmp/shown')).toBe('copying node_modules, out, src/a.log into a worktree');
  });

  test('a build of the parent never looks newer than the sources', async () => {
    const p = installed();
    const checkout = await open(p);
    await (await checkout.fork()).release();
    p.sh('touch out/two/y');
    expect(sh(p, await checkout.fork(), 'find out -type f -newer src/a')).toBe('');
  });

  test('what is over the limit is left out, and named by `plan`, unless it is linked', async () => {
    const p = project({ '.gitignore': 'data\nsmall\n', 'team.yaml': team(['true']) });
    p.write({ small: '', 'data/needed': '', '.pancode/runs/.gitignore': '*', '.pancode/runs/x/journal': '' });
    p.sh('dd if=/dev/null of=data/huge bs=1 seek=1100000000');
    const worktree = await (await open(p)).fork();
    expect(worktree.leftOut).toEqual(['data']);
    expect(sh(p, worktree, 'ls -A')).toBe('.git\n.gitignore\nsmall\nteam.yaml\n');
    expect((await worktree.fork()).leftOut).toEqual(['data']);
    expect((await p.pancode(['plan', 'team.yaml'])).stderr).toContain('worktrees will lack data,');
    expect((await (await open(p, { copy: ['data/needed'] })).fork()).leftOut).toEqual(['data/huge']);
    expect((await (await open(p, { link: ['data'] })).fork()).leftOut).toEqual([]);
  });

  test('.env files are for scripts, setup and checks, and for agents only if they are named', async () => {
    const p = project({ '.gitignore': '.env*\nprivate\n' });
    p.write({ '.env': '', '.env.test': '', 'private/.env': '', 'private/other': '' });
    const checkout = await open(p, { copy: ['.env.test'] });
    const seen = (worktree) => sh(p, worktree, 'find . -name ".env*" | sort').trim().split('\n');
    const all = ['./.env', './.env.test', './private/.env'];
    const script = await checkout.fork();
    expect(seen(script)).toEqual(all);
    expect(seen(await script.fork({ use: 'reader' }))).toEqual(['./.env.test']);
    await script.release();
    const writer = await checkout.fork({ use: 'writer' });
    expect(seen(writer)).toEqual(['./.env.test']);
    expect(seen(await writer.fork())).toEqual(all);
    const { change } = await writer.capture();
    await writer.holdForCheck(change.tree);
    expect(seen(writer)).toEqual(all);
    await writer.holdForWork(change);
    expect(seen(writer)).toEqual(['./.env.test']);
    expect(seen(await (await open(p, { setup: 'test -f .env' })).fork({ use: 'writer' }))).toEqual(['']);
  });

  test('absolute links and launchers lead into the worktree, and are no change', async () => {
    const p = project({ '.gitignore': 'ignored\nnode_modules\nenv\n', 'src/a': 'user\n' });
    p.write({
      'env/pyvenv.cfg': '',
      'env/bin/tool': `#!${p.dir}/env/bin/python\n`,
      'env/lib/app.pth': `${p.dir}/src\n${p.dir}-other\n`,
      'node_modules/.bin/shim': `NODE_PATH="${p.dir}/node_modules:${p.dir}/src"\n`,
    });
    p.sh('for link in tracked ignored node_modules/app; do ln -s "$PWD/src" $link; done; git add -A; git commit -qm l');
    const checkout = await open(p);
    await (await checkout.fork()).release();
    const worktree = await checkout.fork({ use: 'writer' });
    const { root } = worktree;
    expect(sh(p, worktree, 'cat env/bin/tool env/lib/app.pth node_modules/.bin/shim')).toBe(
      `#!${root}/env/bin/python\n${root}/src\n${p.dir}-other\nNODE_PATH="${root}/node_modules:${root}/src"\n`,
    );
    const write = 'git reset -q --hard; echo step | tee -a tracked/a ignored/a node_modules/app/a >&2; git status -s';
    expect(sh(p, worktree, write)).toBe(' M src/a\n');
    expect(p.read('src/a')).toBe('user\n');
    const changed = async () => (await checkout.repo.describe((await worktree.capture()).change)).files;
    expect(await changed()).toEqual(['src/a']);
    sh(p, worktree, 'rm tracked; ln -s src tracked');
    expect(await changed()).toEqual(['src/a', 'tracked']);
  });

  test("a repository inside the project is copied, but a worktree there loses its way to the user's", async () => {
    const p = project({ '.gitignore': 'trees\n', a: '' });
    p.sh('git worktree add -q trees/w; git init -q inner; cd inner; touch f; git add f; git commit -qm inner');
    const worktree = await (await open(p)).fork();
    expect(sh(p, worktree, 'git -C inner log --format=%s; ls -A trees/w')).toBe('inner\n.gitignore\na\n');
    expect((await worktree.capture()).problem).toBeUndefined();
    sh(p, worktree, 'echo edit > inner/f');
    expect((await worktree.capture()).problem).toBe('inner is a git repository of its own, so it cannot land');
  });
});

describe('its repository', () => {
  test("nothing done to it reaches the user's", async () => {
    const p = project({ a: 'a\n' });
    p.sh('git tag v1; git branch other; git remote add origin ../up; echo mine > a; git stash -q; echo again > a');
    const state = () => gitState(p) + p.sh('cat .git/config a; ls .git/hooks; git fsck --no-dangling');
    const before = state();
    const worktree = await (await open(p)).fork();
    expect(sh(p, worktree, 'git describe --tags other; git remote; git stash list')).toBe('v1\norigin\n');
    const script = `git stash; git stash clear; git branch -D other; git tag -d v1; git switch main; git remote remove origin
      git commit --amend --allow-empty -m x; git config user.name X; touch .git/hooks/new; git gc --prune=now`;
    sh(p, worktree, script);
    expect(state()).toBe(before);
  });

  test("it has the user's settings, excludes, keys and hooks, which act on the worktree", async () => {
    const p = project({ a: 'a\n' });
    p.write({
      '.git/info/exclude': 'mine',
      '.git/git-crypt/keys/default': 'key\n',
      '../home/at-work': '[user]\nname = W',
    });
    p.write({ '.git/hooks/pre-commit': '#!/bin/sh\ntouch hooked\n' });
    p.sh(`chmod +x .git/hooks/pre-commit; git config core.hooksPath "$PWD/.git/hooks"; git config core.worktree "$PWD"
      git config 'odd.a "b".c' $'x\\n"y" \\\\ #z'; git config --global "includeIf.gitdir:$PWD/.git.path" at-work`);
    const worktree = await (await open(p)).fork();
    const look = `git config user.name; git config 'odd.a "b".c'; cat .git/git-crypt/keys/default`;
    expect(sh(p, worktree, look)).toBe('W\nx\n"y" \\ #z\nkey\n');
    expect(sh(p, worktree, 'touch mine; git commit -qm x --allow-empty; git status -s')).toBe('?? hooked\n');
    expect(p.exists('hooked')).toBe(false);
  });

  test('it reaches the checkout only through the doors, and ignores a link as it does the folder', async () => {
    const p = project({ '.gitignore': 'data/\n' });
    p.write({ 'data/x': '' });
    const worktree = await (await open(p, { link: ['data'] })).fork({ use: 'writer' });
    const ways = sh(p, worktree, 'readlink data; cat .git/objects/info/alternates').trim().split('\n');
    expect(ways.filter((way) => way.startsWith(p.dir))).toEqual([]);
    expect(ways[0]).toBe(join(worktree.doors, 'checkout/data'));
    expect(sh(p, worktree, 'git clean -fd; git add -A; git status -s; ls data')).toBe('x\n');
  });

  test("a writer's git starts clean, so it undoes only its own work", async () => {
    const p = project({ a: 'a\n', b: 'b\n' });
    const checkout = await open(p);
    expect((await checkout.fork({ use: 'writer' })).uncommitted).toBe(false);
    p.sh('echo mine >> a; echo draft > new');
    const worktree = await checkout.fork({ use: 'writer' });
    expect(worktree.uncommitted).toBe(true);
    expect(sh(p, worktree, 'git status -s; git log --format=%s; git fsck')).toMatch(/^Uncommitted changes\nstart\n/);
    expect(sh(p, worktree, 'git show --format= --name-only pancode/uncommitted')).toBe('a\nnew\n');
    sh(p, worktree, 'echo bad | tee b c; git restore .; git clean -fd; git reset --hard; git stash -u; echo good > b');
    expect((await checkout.repo.describe((await worktree.capture()).change)).files).toEqual(['b']);
  });

  test('a writer can be made from a worktree in which commits were made', async () => {
    const p = project({ a: 'a\n' });
    let worktree = await open(p);
    for (const depth of [1, 2, 3, 4, 5, 6, 7]) {
      worktree = await worktree.fork({ use: 'writer' });
      sh(p, worktree, `git switch -qc b${depth}; echo ${depth} > a; git commit -qam ${depth}`);
    }
    expect(sh(p, worktree, 'git log --format=%s | xargs; git show b1:a')).toBe('7 6 5 4 3 2 1 start\n1\n');
  });
});

test('a folder that the last step turned into a link is whole again, and its target is left alone', async () => {
  const p = project({ 'src/deep/a': 'a\n' });
  const checkout = await open(p);
  const first = await checkout.fork();
  sh(p, first, 'mv src "$HOME"; ln -s "$HOME/src" src; mkdir src/deep/.git');
  await first.release();
  const second = await checkout.fork();
  expect(await second.snapshot()).toBe(second.base);
  expect(readdirSync(join(p.home, 'src/deep'))).toEqual(['.git', 'a']);
});

test('empty folders are there for a step and its check, and files made in them land', async () => {
  const script = 'test -d new/deep/empty && echo x > logs/x && mkdir own || exit 1';
  const { agents, steps } = team([script], { needs: undefined, verify: 'test -d new/deep/empty && test ! -e own' });
  const p = project({ 'team.yaml': { agents, steps: [{ chain: steps, isolate: true }] } });
  p.sh('mkdir -p logs new/deep/empty; touch new/file');
  expect((await p.run()).json).toMatchObject({ status: 'succeeded', files: ['logs/x'] });
});

test('packages that the checkout links to elsewhere are copied, so no step changes them', async () => {
  const step = { run: 'cat node_modules/dep/a >> seen; echo changed > node_modules/dep/a', isolate: true };
  const p = project({ '.gitignore': 'node_modules\n', 'team.yaml': { steps: [step, { ...step }] } });
  p.sh('mkdir -p ~/packages/dep; echo mine > ~/packages/dep/a; ln -s ~/packages node_modules');
  expect([(await p.run()).code, p.read('seen'), p.read('node_modules/dep/a')]).toEqual([0, 'mine\nmine\n', 'mine\n']);
});
