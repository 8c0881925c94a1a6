/** Without bubblewrap, files that name the checkout's path do not lead a check to the user's code. */
import { expect, test } from 'vitest';
import { Repointer } from '../../src/git/repoint.ts';
import { project } from '../support/project.js';

const check = (path) => `process.exitCode = require(${path}) === 'bad' ? 1 : 0;\n`;
const SOURCES = {
  'source code': (dir) => ({ 'check.cjs': check(`\`${dir}/value.cjs\``) }),
  settings: (dir) => ({
    'check.cjs': check("require('./paths.json')[0] + '/value.cjs'"),
    'paths.json': JSON.stringify([dir]),
  }),
  'an ignored file': (dir) => ({
    'check.cjs': check("require('./local.json').root + '/value.cjs'"),
    'local.json': JSON.stringify({ root: dir }),
  }),
};

function withEdit(step, files) {
  const p = project({ 'value.cjs': "module.exports = 'old';\n", '.gitignore': 'local.json\n' });
  p.env.PANCODE_SANDBOX = 'off';
  p.write({ ...files(p.dir), 'team.yaml': { steps: [{ ...step, verify: 'node check.cjs' }] } });
  return p;
}

const setting = (value) => ({ run: `echo "module.exports = '${value}';" > value.cjs` });

test.for(Object.keys(SOURCES))('named in %s, a good edit lands alone and a bad one fails', async (name) => {
  const [good, bad] = ['good', 'bad'].map((value) => withEdit(setting(value), SOURCES[name]));
  const [passed, failed] = await Promise.all([good.run(), bad.run()]);
  expect([passed.code, passed.json.files, failed.code, failed.json.files]).toEqual([0, ['value.cjs'], 1, []]);
  expect(passed.stderr).not.toContain('warning');
  for (const [file, text] of Object.entries(SOURCES[name](good.dir))) expect(good.read(file)).toBe(text);
});

test('a mention that a later try adds is found too', async () => {
  const command = `[ -e first ] && { cp "$TMPDIR/../check" check.cjs; ${setting('bad').run}; } || touch first`;
  const p = withEdit({ agent: { command }, task: 'Work.', retries: 1 }, () => ({ 'check.cjs': 'process.exit(1);\n' }));
  p.write({ '../check': SOURCES['source code'](p.dir)['check.cjs'] });
  const { code, json } = await p.run();
  expect([code, json.kept[0].files]).toEqual([1, ['check.cjs', 'first', 'value.cjs']]);
});

test('a checkout at /app is told from a route of that name', () => {
  const { dir } = project({ 'src/a.js': '' }, { git: false });
  const text = `get('/app'); get("/app/login"); load('/app/src/a.js'); get('/apple/src')`;
  expect(new Repointer(['/app'], dir).source(text)).toBe(text.replace('/app/src', `${dir}/src`));
});
