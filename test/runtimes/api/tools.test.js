import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { apiProject, call, calling, KEY, shown, toolNames } from '../../support/api.js';
import { hasSandbox } from '../../support/project.js';

const write = (path, content = 'x') => call('write', { path, content });
const edit = (path, old_string, new_string, more) => call('edit', { path, old_string, new_string, ...more });
const read = (path, more) => call('read', { path, ...more });
const bash = (command, more) => call('bash', { command, ...more });

/** Makes each call of `table` in one run, and checks what the model was shown for it. */
async function check(table, { prepare, args, ...options } = {}) {
  const rows = () => (typeof table === 'function' ? table(p) : table);
  const p = await apiProject(
    calling(() => rows().map(([made]) => made)),
    options,
  );
  if (prepare) p.sh(prepare);
  const result = await p.run(args);
  expect(shown(p)).toEqual(rows().map(([, text]) => (text instanceof RegExp ? expect.stringMatching(text) : text)));
  return { ...p, ...result };
}

test('searching follows .gitignore, and a slow pattern is stopped', async () => {
  const files = {
    '.gitignore': 'build/\n*.log\n',
    'build/out.js': 'needle',
    'src/.gitignore': '!keep.log\n',
    'src/a.js': 'one\r\nNeedle two\r\n',
    'src/deep/b.ts': 'needle',
    'src/drop.log': 'needle',
    'src/keep.log': 'needle',
    'image.bin': 'needle\0',
    'many.txt': `${'hay '.repeat(1000)}straw\n`.repeat(501),
    'slow.txt': `${'a'.repeat(60)}b`,
  };
  await check(
    [
      [call('grep', { pattern: 'needle' }), 'src/deep/b.ts:1:needle\nsrc/keep.log:1:needle'],
      [call('grep', { pattern: 'needle.*o$', ignore_case: true, glob: '*.js' }), 'src/a.js:2:Needle two'],
      [call('grep', { pattern: 'needle', path: 'build' }), 'build/out.js:1:needle'],
      [call('grep', { pattern: 'straw' }), /^many.txt:1:…(hay ){25}straw…\n.*many.txt:500:.*Only the first 500/s],
      [call('grep', { pattern: 'absent' }), 'No match.'],
      [call('grep', { pattern: '(' }), /^Error: Invalid regular expression/],
      [call('grep', { pattern: '(a+)+$', path: 'slow.txt' }), /takes too long/],
      [call('find', { pattern: '*.log', path: 'src' }), 'src/keep.log'],
      [call('find', { pattern: 'src/**/*.{js,ts}' }), 'src/a.js\nsrc/deep/b.ts'],
      [call('ls', { path: 'src' }), '.gitignore\na.js\ndeep/\ndrop.log\nkeep.log'],
    ],
    { files },
  );
});

test('in a worktree, what it borrows from the checkout can be read and not written', async () => {
  await check(
    [
      [read('node_modules/dep/index.js'), '1\tneedle'],
      [call('grep', { pattern: 'needle', path: 'node_modules/dep' }), 'node_modules/dep/index.js:1:needle'],
      [call('ls', { path: 'data' }), '.env\nout\nrows'],
      [read('data/.env'), /may hold secrets/],
      [read('data/out'), /outside the workspace/],
      [write('data/rows'), /outside the workspace/],
    ],
    {
      files: {
        '.gitignore': 'node_modules\ndata\n',
        'node_modules/dep/index.js': 'needle',
        'data/rows': '1',
        'data/.env': '',
      },
      prepare: 'ln -s ~/.gitconfig data/out',
      team: { isolate: true, workspace: { link: 'data' } },
    },
  );
});

test('edits are exact, and keep line endings, the BOM and other encodings', async () => {
  const latin = Buffer.from('café = 1\n', 'latin1');
  const files = {
    'dos.txt': '\uFEFFa\r\nb\r\nc\r\n',
    'dos2.txt': '\uFEFFa\r\n',
    'twice.txt': 'x x',
    'latin.txt': latin,
  };
  const p = await check(
    [
      [read('dos.txt', { limit: 2 }), '1\ta\n2\tb\n[The file has 3 lines: read on with offset 3.]'],
      [edit('dos.txt', 'a\nb', '$&\nnew\nb'), 'Edited dos.txt.'],
      [write('dos2.txt', 'y\nz\n'), 'Wrote dos2.txt.'],
      [edit('twice.txt', 'x', 'y'), /2 times/],
      [edit('twice.txt', 'q', 'y'), /is not in twice.txt/],
      [edit('twice.txt', 'x', 'y', { replace_all: true }), 'Edited twice.txt in 2 places.'],
      [edit('latin.txt', '1', '2'), /not UTF-8/],
      [write('new/deep/file.txt'), 'Wrote new/deep/file.txt.'],
      [read('missing'), 'Error: missing does not exist'],
      [bash('mkfifo pipe'), /.*/],
      [read('pipe'), 'Error: pipe is not a regular file'],
      [call('read', { file: 'dos.txt' }), /required property 'path'.*additional properties file/],
      [call('write', '{"path": '), 'Error: the input is not a JSON object'],
      [call('teleport'), /no tool teleport; yours are: read, /],
    ],
    { files },
  );
  expect(p.read('dos.txt')).toBe('\uFEFF$&\r\nnew\r\nb\r\nc\r\n');
  expect(p.read('dos2.txt')).toBe('\uFEFFy\r\nz\r\n');
  expect([p.read('twice.txt'), p.read('new/deep/file.txt')]).toEqual(['y y', 'x']);
  expect(readFileSync(p.path('latin.txt'))).toEqual(latin);
});

test('file tools stay inside the workspace, and out of .git, .pancode, the team file and .env', async () => {
  const [outside, guarded, secret] = [/outside the workspace/, /is protected/, /may hold secrets/];
  const p = await check(
    ({ home }) => [
      [read('../home/private'), outside],
      [read(join(home, 'private')), outside],
      [read('link'), outside],
      [call('ls', { path: 'away' }), outside],
      [write('away/new'), outside],
      [write('dangling'), outside],
      [write('dangling-folder/new'), outside],
      [write('../work-too/new'), outside],
      [write('..dots'), 'Wrote ..dots.'],
      [write('.git/hooks/pre-commit'), guarded],
      [write('sub/.GIT/config'), guarded],
      [read('.git/config'), guarded],
      [write('.pancode/config.yaml'), guarded],
      [edit('alias.yaml', 'Work.', 'Rest.'), guarded],
      [read('.env'), secret],
      [read('app/.env.local'), secret],
      [read('settings'), secret],
      [write('.env'), secret],
      [call('grep', { pattern: 'hidden', path: '.env' }), secret],
      [call('grep', { pattern: 'hidden' }), '.env.example:1:A=not hidden'],
    ],
    {
      files: { '.env': 'A=hidden', 'app/.env.local': 'A=hidden', '.env.example': 'A=not hidden' },
      prepare: `echo hidden > ../home/private; ln -s ../home/private link; ln -s ../home away; ln -s .env settings
        ln -s ../home/new dangling; ln -s ../home/folder dangling-folder; ln -s team.yaml alias.yaml
        ln -s ../home/private AGENTS.md`,
    },
  );
  expect(p.server.requests[0].system).not.toContain('from AGENTS.md');
  expect(['new', 'folder'].filter((name) => existsSync(join(p.home, name)))).toEqual([]);
  expect(p.git('diff', '--name-only')).toBe('');
});

test('admin mode lifts the bounds on paths, but not on .env', async () => {
  const table = [
    [write('../home/new'), 'Wrote ../home/new.'],
    [write('.git/note'), 'Wrote .git/note.'],
    [read('.env'), /may hold secrets/],
  ];
  const p = await check(table, { files: { '.env': 'A=1' }, args: ['--mode', 'admin'] });
  expect(p.read('../home/new')).toBe('x');
});

test('a secret never reaches the model, and its mask never reaches a file', async () => {
  const mask = '[secret:MOCK_KEY]';
  const p = await check(
    [
      [read('config'), `1\tkey = ${mask}\n2\tport = 1`],
      [bash('cat config; echo "[$MOCK_KEY]"'), `key = ${mask}\nport = 1\n[]\n`],
      [call('grep', { pattern: KEY.slice(0, 12) }), 'No match.'],
      [write('config', `key = ${mask}\nport = 2\n`), /only stands for a secret/],
      [write('copy', mask), /only stands for a secret/],
      [edit('config', `${mask}\nport = 1`, `${mask}\nport = 2`), /only stands for a secret/],
      [edit('config', 'port = 1', 'port = 2'), 'Edited config.'],
      [write('docs.md', 'It shows [secret:NAME].'), 'Wrote docs.md.'],
    ],
    { files: { config: `key = ${KEY}\nport = 1\n`, 'AGENTS.md': `Use ${KEY}.` } },
  );
  expect(p.read('config')).toBe(`key = ${KEY}\nport = 2\n`);
  expect(p.server.requests.map(({ raw }) => raw).join()).not.toContain(KEY);
});

test('bash gives output in order, the exit code and a timeout', async () => {
  await check([
    [bash('echo one; echo two >&2; echo three; cat'), 'one\ntwo\nthree\n'],
    [bash('true'), '(no output)'],
    [bash('echo bad; exit 3'), 'Error: bad\n[Exit code 3]'],
    [bash('echo begun; sleep 100', { timeout: 1 }), /^Error: begun\n\[Stopped after 1 seconds/],
  ]);
});

test('long output is bounded, and the model can get the rest', async () => {
  const p = await apiProject(({ results }) => {
    if (results.length === 0) return { calls: [bash('seq 100000'), read('wide.txt')] };
    if (results.length > 2) return 'Done.';
    const [, saved] = /read or grep on (\S+)/.exec(results[0].text);
    const [, column] = /column (\d+)/.exec(results[1].text);
    return { calls: [read(saved, { offset: 50000, limit: 1 }), read('wide.txt', { column: Number(column) })] };
  });
  const wide = `x${'😀'.repeat(20_000)}end`;
  writeFileSync(p.path('wide.txt'), wide);
  await p.run();
  const [long, start, middle, rest] = shown(p);
  expect(Math.max(long.length, start.length)).toBeLessThanOrEqual(30_000);
  expect(long).toMatch(/^1\n2\n[\s\S]*left out[\s\S]*\n100000\n$/);
  expect(middle).toMatch(/^50000\t50000\n/);
  expect(rest).toMatch(/😀end$/);
  expect(start.isWellFormed() && rest.isWellFormed()).toBe(true);
});

test('in a subfolder, paths are relative to it and each AGENTS.md above applies', async () => {
  const files = { 'AGENTS.md': 'Top rule.', 'app/AGENTS.md': 'App rule.', 'app/a.txt': '' };
  const p = await apiProject(calling([call('find', { pattern: '*.txt' }), read('../AGENTS.md')]), { files });
  await p.pancode(['run', '../team.yaml'], { cwd: 'app' });
  expect(p.server.requests[0].system).toMatch(/which is app in[\s\S]*Top rule\.[\s\S]*App rule\./);
  expect(shown(p)).toEqual(['a.txt', '1\tTop rule.']);
});

test('CLAUDE.md applies in a folder that has no AGENTS.md', async () => {
  const files = { 'CLAUDE.md': 'Top rule.', 'app/AGENTS.md': 'App rule.', 'app/CLAUDE.md': 'Unread rule.' };
  const p = await apiProject(() => 'Done.', { files });
  await p.pancode(['run', '../team.yaml'], { cwd: 'app' });
  const { system } = p.server.requests[0];
  expect(system).toMatch(/from \.\.\/CLAUDE\.md:\s+Top rule\.[\s\S]*from AGENTS\.md:\s+App rule\./);
  expect(system).not.toContain('Unread rule.');
});

test.each(hasSandbox ? ['on', 'off'] : ['off'])(
  'a read-only agent changes nothing, with the sandbox %s',
  async (mode) => {
    const attempts = () => [
      write('a.txt'),
      edit('a.txt', 'kept', 'lost'),
      bash('sh test.sh'),
      bash('echo lost > a.txt'),
      read('a.txt'),
      bash(`echo lost > ${p.dir}/a.txt`),
      bash(`ln -s ${p.dir}/a.txt link; echo lost > link`),
      bash('git stash; git branch other; git tag mark; git update-ref -d refs/heads/main'),
      bash(`cd ${p.dir}; git commit --allow-empty -m lost`),
    ];
    const p = await apiProject(calling(attempts), {
      agent: { readonly: true },
      files: { 'a.txt': 'kept\n', 'test.sh': 'echo passed > report; cat report' },
      env: mode === 'off' ? { PANCODE_SANDBOX: 'off' } : {},
    });
    const state = () => p.sh('git status --porcelain; git for-each-ref; git stash list; cat a.txt');
    const before = state();
    expect((await p.run()).code).toBe(0);
    expect(state()).toBe(before);
    expect(toolNames(p.server.requests[0])).toEqual(['read', 'grep', 'find', 'ls', ...(mode === 'on' ? ['bash'] : [])]);
    const [, , tested, , seen] = shown(p);
    expect(tested).toMatch(mode === 'on' ? 'passed' : 'no tool bash');
    expect(seen).toBe(mode === 'on' ? '1\tlost' : '1\tkept');
  },
);
