/** The README's migration, start to end, with the built-in agents on a scripted model. */
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { call } from '../support/api.js';
import { modelServer } from '../support/model-server.js';
import { REPO } from '../support/project.js';
import { ignoredFiles, installed, json, PROJECTS, tarball } from './projects.js';
import { LEVELS } from './support.js';

const [, MIGRATE] = /```yaml\n(name: migrate\n.*?)```/s.exec(readFileSync(join(REPO, 'README.md'), 'utf8'));
const NAMES = ['one', 'two', 'three'];
const GUIDE = 'Give every parameter a type.';

const each = (file) => Object.fromEntries(NAMES.map(file));
const inVenv = PROJECTS['an active venv inside the project'];

const MIGRATIONS = {
  'TypeScript on pnpm': {
    files: {
      'migrate.yaml': MIGRATE,
      '.gitignore': 'node_modules\ndist\n',
      'package.json': json({
        name: 'app',
        scripts: { test: 'tsc && node check.js' },
        dependencies: { three: 'file:vendor/three.tgz' },
        devDependencies: { typescript: 'link:../typescript' },
      }),
      'tsconfig.json': json({
        compilerOptions: { allowJs: true, strict: true, module: 'nodenext', rootDir: 'src', outDir: 'dist', types: [] },
        include: ['src'],
      }),
      'check.js': `for (const name of ${JSON.stringify(NAMES)})
  require('node:assert').equal(require('./dist/' + name).add(1, 2), require('three'));\n`,
      ...each((name) => [`src/${name}.js`, 'export const add = (a, b) => a + b;\n']),
    },
    install: `ln -s "${realpathSync(join(REPO, 'node_modules/typescript'))}" ..\n${tarball('three')}\npnpm install`,
    check: 'pnpm test',
    target: (name) => `src/${name}.ts`,
    tidy: (name) => `rm -f src/${name}.js`,
    good: 'export const add = (a: number, b: number): number => a + b;\n',
    bad: 'export const add = (a: number, b: number): string => a + b;\n',
    status: NAMES.flatMap((name) => [` D src/${name}.js`, `?? src/${name}.ts`]),
  },
  'Python in a venv': {
    ...inVenv,
    files: {
      'migrate.yaml': MIGRATE.replace('src/**/*.js', 'src/app/[a-z]*.py')
        .replace('TypeScript', 'typed Python')
        .replace('npm test', 'python -m unittest discover -s tests'),
      '.gitignore': inVenv.files['.gitignore'],
      'pyproject.toml': inVenv.files['pyproject.toml'],
      'src/app/__init__.py': '',
      'tests/test_add.py': `import unittest
from app import ${NAMES.join(', ')}

class Add(unittest.TestCase):
    def test_add(self):
        for module in (${NAMES.join(', ')}):
            self.assertEqual(module.add(1, 2), 3)
`,
      ...each((name) => [`src/app/${name}.py`, 'def add(a, b):\n    return a + b\n']),
    },
    check: 'python -m unittest discover -s tests',
    target: (name) => `src/app/${name}.py`,
    tidy: () => 'true',
    good: 'def add(a: int, b: int) -> int:\n    return a + b\n',
    bad: 'def add(a: int, b: int) -> int:\n    return 0\n',
    status: NAMES.map((name) => ` M src/app/${name}.py`),
  },
};

describe.for(Object.entries(MIGRATIONS))('%s', ([, migration]) => {
  const { check, target, tidy, good, bad, status } = migration;

  test.for(LEVELS)('%s, every file is ported, and one only at its second try', async ([, env], context) => {
    const tries = each((name) => [name, 0]);
    /** What each builder saw of its own run of the tests, in order. */
    const seen = each((name) => [name, []]);
    const server = await modelServer(({ prompt, raw, messages }) => {
      if (prompt.includes('Review this change')) return '{"approved":true,"summary":"Sound.","findings":[]}';
      const name = /Port \S*\/(\w+)\.\w+ by the guide above/.exec(raw)?.[1];
      if (!name) return GUIDE;
      const { results = [] } = messages.at(-1);
      if (results.length > 0) {
        seen[name].push(results.at(-1).text.trim());
        return 'Ported.';
      }
      tries[name]++;
      const content = name === 'two' && tries[name] === 1 ? bad : good;
      const command = `${tidy(name)}; ${check} >/dev/null 2>&1 && echo passes || echo fails`;
      return { calls: [call('write', { path: target(name), content }), call('bash', { command })] };
    });
    context.onTestFinished(() => server.close());
    const config = {
      providers: { mock: { baseUrl: `${server.url}/v1`, price: { input: 1, output: 2 } } },
      defaults: { model: 'mock/m' },
    };
    const p = await installed({ ...migration, files: { ...migration.files, '.pancode/config.yaml': config } }, context);
    p.sh(check);
    const ignored = ignoredFiles(p);
    const { code, stderr } = await p.pancode(['run', 'migrate.yaml'], { env });

    expect(code, stderr).toBe(0);
    expect(seen).toEqual({ one: ['passes'], two: ['fails', 'passes'], three: ['passes'] });
    expect(p.git('status', '--short').split('\n').sort()).toEqual(status.toSorted());
    for (const name of NAMES) expect(p.read(target(name))).toBe(good);
    expect(server.requests.at(-1).prompt).toContain(`+${good.split('\n')[0]}`);
    expect(ignoredFiles(p)).toEqual(ignored);
    expect(() => p.sh(check)).not.toThrow();
  });
});
