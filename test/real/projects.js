/**
 * Small real projects, which install with no network. Each has:
 *
 *   files, install      what is committed, and the script that installs it
 *   bins, env           more folders for PATH, and more variables, given the project
 *   check               its `verify`, which passes as it is committed
 *   file, good, bad     a file, a text for it that passes the check, and one that does not
 */
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { lstatSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { project } from '../support/project.js';
import { BIN } from './clis.js';
import { condaBin } from './conda.js';

export const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

/** A script that makes `vendor/NAME.tgz`, a package whose export is the number 3. */
export const tarball = (name) => `mkdir -p vendor "$TMPDIR/${name}/package"
echo '{ "name": "${name}", "version": "1.0.0" }' > "$TMPDIR/${name}/package/package.json"
echo 'module.exports = 3;' > "$TMPDIR/${name}/package/index.js"
tar -czf vendor/${name}.tgz -C "$TMPDIR/${name}" package`;

/** Two workspace packages, of which one tests the other against an installed package. */
const workspaces = (range, root, more) => ({
  files: {
    '.gitignore': 'node_modules\n.yarn\n.pnp.*\n',
    'package.json': json({ name: 'root', private: true, ...root }),
    'packages/lib/package.json': json({ name: 'lib', version: '1.0.0' }),
    'packages/lib/index.js': 'exports.add = (a, b) => a + b;\n',
    'packages/app/package.json': json({
      name: 'app',
      version: '1.0.0',
      scripts: { test: 'node check.js' },
      dependencies: { lib: range, three: 'file:../../vendor/three.tgz' },
    }),
    'packages/app/check.js': "require('node:assert').equal(require('lib').add(1, 2), require('three'));\n",
    ...more,
  },
  file: 'packages/lib/index.js',
  good: 'exports.add = (left, right) => right + left;\n',
  bad: 'exports.add = () => 0;\n',
});

const pythonBin = () => condaBin('python', 'python=3.12', 'pip', 'setuptools');
const BACKENDS = {
  setuptools: 'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
  uv: 'requires = ["uv_build"]\nbuild-backend = "uv_build"',
};

/** setuptools installs a package in `src` by a `.pth` file, and one at the top by a finder. */
const python = (folder, backend) => ({
  files: {
    '.gitignore': '.venv\n__pycache__\n*.egg-info\n',
    'pyproject.toml': `[project]
name = "app"
version = "1.0"
scripts = { app-check = "app.cli:main" }
[build-system]
${BACKENDS[backend]}
`,
    [`${folder}/__init__.py`]: 'def add(a, b):\n    return a + b\n',
    [`${folder}/cli.py`]: 'from app import add\n\ndef main():\n    assert add(1, 2) == 3\n',
  },
  file: `${folder}/__init__.py`,
  good: 'def add(left, right):\n    return right + left\n',
  bad: 'def add(a, b):\n    return 0\n',
});

const venv = (folder) => `python -m venv --without-pip --system-site-packages ${folder}
${folder}/bin/python -m pip install -q --disable-pip-version-check --no-index --no-build-isolation -e .`;

const NEXT = `next @next @swc/helpers react react-dom scheduler styled-jsx client-only postcss nanoid picocolors
  source-map-js caniuse-lite baseline-browser-mapping tslib`.split(/\s+/);

/** It runs `check.js` in whichever folder it is sent, as Docker, Gradle and watchman work on the folder they are given. */
const DAEMON = `const { spawnSync } = require('node:child_process');
require('node:net')
  .createServer((socket) => socket.on('data', (cwd) => socket.end(String(spawnSync('node', ['check.js'], { cwd: String(cwd) }).status))))
  .listen(process.env.TMPDIR + '/daemon', () => console.log('ready'));`;

export const PROJECTS = {
  'npm workspaces': {
    ...workspaces('*', { workspaces: ['packages/*'] }),
    install: `${tarball('three')}\nnpm install`,
    check: 'npm ci && npm test --workspace app',
  },
  pnpm: {
    ...workspaces('workspace:*', {}, { 'pnpm-workspace.yaml': { packages: ['packages/*'] } }),
    install: `${tarball('three')}\npnpm install --offline`,
    check: 'pnpm install --offline --frozen-lockfile && pnpm --filter app test',
  },
  'Yarn PnP': {
    ...workspaces('workspace:*', { workspaces: ['packages/*'] }, { 'yarn.lock': '' }),
    env: () => ({ YARN_ENABLE_NETWORK: '0', YARN_ENABLE_TELEMETRY: '0' }),
    install: `${tarball('three')}\nyarn install`,
    check: 'yarn workspace app test',
  },
  'Next.js': {
    files: {
      '.gitignore': 'node_modules\n.next\n',
      'package.json': json({ name: 'site', private: true, scripts: { build: 'next build' } }),
      'package-lock.json': json({ name: 'site', lockfileVersion: 3, packages: {} }),
      'app/layout.js':
        'export default function Layout({ children }) { return <html><body>{children}</body></html>; }\n',
      'app/page.js': 'export default function Page() { return <p>Hello</p>; }\n',
    },
    env: () => ({ NEXT_TELEMETRY_DISABLED: '1' }),
    install: `mkdir -p node_modules/.bin; ln -s ../next/dist/bin/next node_modules/.bin/next
tar -cf - -C "${dirname(BIN)}" ${NEXT.join(' ')} | tar -xf - -C node_modules`,
    check: 'npm run build',
    file: 'app/page.js',
    good: 'export default function Page() { return <p>Hello again</p>; }\n',
    bad: "export default function Page() { throw new Error('broken'); }\n",
  },
  'an active venv inside the project': {
    ...python('src/app', 'setuptools'),
    bins: (p) => [p.path('.venv/bin'), pythonBin()],
    env: (p) => ({ VIRTUAL_ENV: p.path('.venv') }),
    install: venv('.venv'),
    check: 'app-check',
  },
  'an active venv outside the project': {
    ...python('src/app', 'setuptools'),
    bins: (p) => [join(p.home, 'venv/bin'), pythonBin()],
    env: (p) => ({ VIRTUAL_ENV: join(p.home, 'venv') }),
    install: venv('~/venv'),
    check: 'PYTHONPATH=tests app-check',
  },
  'a venv outside the project that is not active': {
    ...python('app', 'setuptools'),
    bins: () => [pythonBin()],
    install: venv('../venv'),
    check: '../venv/bin/app-check',
  },
  uv: {
    ...python('src/app', 'uv'),
    bins: () => [condaBin('uv', 'uv'), pythonBin()],
    env: () => ({ UV_OFFLINE: '1' }),
    install: 'uv sync',
    check: 'uv run app-check',
  },
  cargo: {
    files: {
      '.gitignore': 'target\n',
      'Cargo.toml':
        '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nshared = { path = "../shared" }\n',
      'src/lib.rs': 'pub fn add(a: i32, b: i32) -> i32 { a + b }\n',
      'tests/add.rs': '#[test]\nfn adds() { assert_eq!(app::add(1, 2), shared::THREE); }\n',
      '../shared/Cargo.toml': '[package]\nname = "shared"\nversion = "1.0.0"\nedition = "2021"\n',
      '../shared/src/lib.rs': 'pub const THREE: i32 = 3;\n',
    },
    bins: () => [condaBin('cargo', 'rust')],
    install: 'cargo generate-lockfile --offline',
    check: 'cargo test --offline --tests',
    file: 'src/lib.rs',
    good: 'pub fn add(left: i32, right: i32) -> i32 { right + left }\n',
    bad: 'pub fn add(_: i32, _: i32) -> i32 { 0 }\n',
  },
  Go: {
    files: {
      '.gitignore': '*.gen.go\n',
      'go.mod': 'module example.com/app\n\ngo 1.21\n',
      'add.go': 'package app\n\nfunc Add(a, b int) int { return a + b }\n',
      'add_test.go':
        'package app\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != Three {\n\t\tt.Fail()\n\t}\n}\n',
      'three.gen.go': 'package app\n\nconst Three = 3\n',
    },
    bins: () => [condaBin('go', 'go-nocgo')],
    env: () => ({ GOTOOLCHAIN: 'local', GOPROXY: 'off', GOCACHE: join(process.env.PANCODE_TEST_ROOT, 'go-cache') }),
    install: 'go telemetry off',
    check: 'go test ./...',
    file: 'add.go',
    good: 'package app\n\nfunc Add(left, right int) int { return right + left }\n',
    bad: 'package app\n\nfunc Add(a, b int) int { return 0 }\n',
  },
  'git-crypt': {
    files: { '.gitignore': '*.local\n', 'notes.local': 'mine\n' },
    install: `git-crypt init; echo '*.secret filter=git-crypt diff=git-crypt' > .gitattributes
echo port=1 > edited.secret; echo host=a > other.secret`,
    check: 'grep -q ^port= edited.secret && grep -q ^host= other.secret && git diff --stat',
    file: 'edited.secret',
    good: 'port=22\n',
    bad: 'no port at all\n',
  },
  'a check that a running daemon does': {
    files: {
      '.gitignore': 'three.json\n',
      'three.json': '3\n',
      'add.js': 'exports.add = (a, b) => a + b;\n',
      'check.js': "require('node:assert').equal(require('./add.js').add(1, 2), require('./three.json'));\n",
      'ask.js': `const socket = require('node:net').connect(process.env.TMPDIR + '/daemon');
socket.on('data', (code) => process.exit(Number(code))).write(process.argv[2]);\n`,
    },
    env: (p) => ({ PROJECT: p.dir }),
    async start(p, onTestFinished) {
      const daemon = spawn(process.execPath, ['-e', DAEMON], { env: p.env, cwd: p.dir });
      onTestFinished(() => daemon.kill());
      await once(daemon.stdout, 'data');
    },
    install: 'true',
    check: 'node ask.js "$PWD" && node ask.js "$PROJECT"',
    file: 'add.js',
    good: 'exports.add = (left, right) => right + left;\n',
    bad: 'exports.add = () => 0;\n',
  },
};

/** Makes the project, installs it and commits it. */
export async function installed({ files, install, bins, env, start }, { onTestFinished }) {
  const p = project(files);
  onTestFinished(() => rm(dirname(p.dir), { recursive: true, force: true }));
  // These two alone are taken from the folder that also has the agent CLIs.
  const tools = ['pnpm', 'yarn'].map((name) => `ln -s "${realpathSync(join(BIN, name))}" ~/bin/${name}`);
  p.sh(['mkdir ~/bin', ...tools].join('\n'));
  Object.assign(p.env, env?.(p), {
    PATH: [...(bins?.(p) ?? []), join(p.home, 'bin'), p.env.PATH].join(delimiter),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    npm_config_audit: 'false',
    pnpm_config_update_notifier: 'false',
    pnpm_config_offline: 'true',
  });
  p.sh(`${install}\ngit add -A; git commit -q --allow-empty -m installed`);
  await start?.(p, onTestFinished);
  return p;
}

/** The mode and the content of each ignored file, but for pancode's own. */
export function ignoredFiles(p) {
  p.sh('git ls-files -z --others --ignored --exclude-standard -- ":!.pancode" > "$TMPDIR/ignored"');
  const names = readFileSync(join(p.tmp, 'ignored'), 'utf8').split('\0').filter(Boolean);
  const entries = names.map((name) => {
    const stats = lstatSync(p.path(name));
    const content = stats.isSymbolicLink() ? readlinkSync(p.path(name)) : readFileSync(p.path(name));
    return [name, `${stats.mode} ${createHash('sha1').update(content).digest('hex')}`];
  });
  return Object.fromEntries(entries);
}
