// Installs the package as users do, outside the checkout, and uses it. The git installs are of the commit at HEAD.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const REPO = join(import.meta.dirname, '../..');
const MOST_MB = 35;
const top = mkdtempSync(join(tmpdir(), 'pancode-package-'));

function folder(name, files = {}) {
  const dir = join(top, name);
  mkdirSync(dir);
  for (const [file, data] of Object.entries(files)) writeFileSync(join(dir, file), JSON.stringify(data));
  return dir;
}

const run = (cwd, [file, ...args], env) =>
  execFileSync(file, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

function npm(cwd, ...args) {
  console.log(`npm ${args.join(' ')}`);
  return run(cwd, ['npm', ...args, '--no-audit', '--no-fund', '--loglevel=error']);
}

/** pancode runs with no key, and with no agent CLI on its PATH. */
const env = { PATH: folder('bin'), HOME: folder('home') };
symlinkSync(process.execPath, join(env.PATH, 'node'));
for (const name of ['git', 'bash']) symlinkSync(run(top, ['bash', '-c', `command -v ${name}`]), join(env.PATH, name));

function checkCommand(name, command, installed) {
  const answers = { dev: { text: 'Done.', write: { 'a.txt': 'new' } }, reviewer: 'Looks right.' };
  const cwd = folder(`${name}-project`, { 'script.json': { answers } });
  run(cwd, ['git', 'init', '-q'], env);
  assert.equal(
    run(cwd, [command, 'run', 'code-review', 'Go', '--script', 'script.json', '--quiet'], env),
    'Looks right.',
  );
  assert.equal(readFileSync(join(cwd, 'a.txt'), 'utf8'), 'new');
  const megabytes = (Number.parseInt(run(top, ['du', '-sk', installed]), 10) * 1024) / 1e6;
  assert.ok(megabytes <= MOST_MB, `${name}: ${megabytes} MB installed`);
  console.log(`  ran a built-in team; ${megabytes.toFixed(1)} MB installed`);
}

function checkLibrary(name, source) {
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2022', lib: ['es2022'], types: [] };
  const cwd = folder(name, { 'package.json': { type: 'module' }, 'tsconfig.json': { compilerOptions } });
  npm(cwd, 'install', source);
  checkCommand(name, join(cwd, 'node_modules/.bin/pancode'), join(cwd, 'node_modules'));
  cpSync(join(import.meta.dirname, 'use.ts'), join(cwd, 'use.ts'));
  execFileSync(join(REPO, 'node_modules/.bin/tsc'), { cwd, stdio: 'inherit' });
  assert.equal(run(cwd, ['node', 'use.js'], env), '');
  const licenses = readFileSync(join(cwd, 'node_modules/pancode/dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
  for (const bundled of ['yaml', '@modelcontextprotocol/sdk', 'zod']) assert.ok(licenses.includes(`\n${bundled} `));
  console.log('  compiled and ran a strict TypeScript project');
}

function checkGlobal(name, ...source) {
  const prefix = folder(name);
  npm(top, 'install', '--global', ...source, `--prefix=${prefix}`);
  checkCommand(name, join(prefix, 'bin/pancode'), prefix);
}

try {
  const tarball = join(top, npm(REPO, 'pack', `--pack-destination=${top}`).split('\n').at(-1));
  const url = `git+${pathToFileURL(REPO)}#${run(REPO, ['git', 'rev-parse', 'HEAD'])}`;
  checkLibrary('tarball', tarball);
  checkGlobal('tarball-global', tarball);
  checkLibrary('git', url);
  checkGlobal('git-global', '--install-links', url);
} finally {
  rmSync(top, { recursive: true, force: true });
}
