import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasSandbox } from '../support/project.js';
import { logOf, runFolder, stepsOf, withModel, withTeam } from '../support/teams.js';

const agent = (command, more = {}, step = {}) => ({
  agents: { w: { command, ...more } },
  steps: [{ id: 'w', agent: 'w', task: 't', ...step }],
});
const levels = [...(hasSandbox ? [['bubblewrap', {}]] : []), ['none', { PANCODE_SANDBOX: 'off' }]];

describe('modes', () => {
  test('review refuses a writer by name before any request, and runs readers', async () => {
    const p = await withModel({ agents: ['scout', 'reviewer'] }, () => 'fine');
    const refused = await p.pancode(['run', 'code-review', 'Fix it', '--mode', 'review', '--json']);
    expect([refused.code, refused.json.status, p.server.requests.length]).toEqual([3, 'refused', 0]);
    expect(refused.stderr).toMatch(/step dev: .*review mode.*--mode build/);
    expect((await p.run(['Look', '--mode', 'review'])).code).toBe(0);
  });

  test('plan refuses a run, and allows explore', async () => {
    const p = await withModel({ mode: 'plan', agents: ['scout'] }, ({ prompt }) =>
      prompt.includes('Where') ? 'here' : 'so',
    );
    expect([(await p.run(['Look'])).code, p.server.requests.length]).toEqual([3, 0]);
    const { json } = await p.pancode(['explore', 'Where?', 'How?', '--mode', 'plan', '--json']);
    expect(json).toMatchObject({
      status: 'succeeded',
      text: expect.stringMatching(/here[\s\S]*so/),
      usage: { outputTokens: 20 },
    });
  });

  test('in review mode scripts share a worktree, and the workspace stays as it is', async () => {
    const p = withTeam({ mode: 'review', steps: [{ run: 'echo new > a' }, { run: 'cat a' }] }, { a: 'old\n' });
    expect([(await p.run()).json.text, p.read('a')]).toEqual(['new', 'old\n']);
  });

  test('review mode runs no script that it cannot confine', async () => {
    const p = withTeam({ mode: 'review', steps: [{ run: 'touch a' }] }, {}, { git: false });
    expect([(await p.run([], { env: { PANCODE_SANDBOX: 'off' } })).code, p.exists('a')]).toEqual([2, false]);
    expect([(await p.run()).code, p.exists('a')]).toEqual([hasSandbox ? 1 : 2, false]);
  });

  test('only the flag grants admin, which lifts scope', async () => {
    const p = withTeam({ mode: 'admin', ...agent('echo x > out.txt', { scope: 'src/**' }) });
    expect(await p.run()).toMatchObject({ code: 3, stderr: expect.stringContaining('--mode admin') });
    expect([(await p.run(['--mode', 'build'])).code, p.exists('out.txt')]).toEqual([1, false]);
    expect([(await p.run(['--mode', 'admin'])).code, p.exists('out.txt')]).toEqual([0, true]);
  });

  test('a sub-team or a nested run cannot widen the mode', async () => {
    const files = { 'sub.yaml': { mode: 'build', ...agent('touch x') } };
    expect((await withTeam({ mode: 'review', steps: [{ team: 'sub.yaml' }] }, files).run()).code).toBe(3);
    const nested = withTeam({ mode: 'review', steps: [{ run: 'pancode run sub.yaml --mode admin' }] }, files);
    expect((await nested.run()).json).toMatchObject({
      status: 'refused',
      reason: expect.stringContaining('review mode'),
    });
  });
});

describe('scope and paths', () => {
  test.each([
    [['src'], 'src/a/new.js', 0],
    [['!test/**'], 'src/new.js', 0],
    [['!test/**'], 'test/.hidden', 1],
    [['src/**', '!src/gen/**'], 'src/gen/x', 1],
    [['src/[id].js'], 'src/[id].js', 0],
  ])('scope %j and a change to %s exit %s', async (scope, file, code) => {
    const p = withTeam(agent('mkdir -p "$(dirname "$F")"; echo x > "$F"', { scope, env: { F: file } }));
    expect([(await p.run()).code, p.exists(file)]).toEqual([code, code === 0]);
  });

  test('an agent is shown its scope violation, and may put it right', async () => {
    const command = 'if grep -q "outside its scope"; then rm stray; else touch stray good; fi';
    const p = withTeam(agent(command, { scope: 'good' }, { retries: 1 }));
    expect((await p.run()).json.files).toEqual(['good']);
  });

  test.each(levels)('the team file and .pancode are protected (sandbox: %s)', async (_, env) => {
    const p = withTeam(
      agent('echo "# x" >> team.yaml; mkdir -p .pancode; touch .pancode/config.yaml', {}, { isolate: true }),
      {},
      { env },
    );
    expect((await p.run()).json.reason).toMatch(/\.pancode\/config\.yaml, team\.yaml, which is protected/);
    expect(p.git('status', '--porcelain')).toBe('');
    expect((await withTeam(agent('echo "# x" >> team.yaml'), {}, { env }).run()).code).toBe(1);
  });

  test('a task may not name a file outside the workspace', async () => {
    const p = withTeam({ agents: [{ name: 'w', command: 'cat' }] });
    const outside = join(p.home, 'notes.txt');
    writeFileSync(outside, '');
    for (const task of [`Read "${outside}".`, 'Read ../home/notes.txt']) expect((await p.run([task])).code).toBe(3);
    expect((await p.run(['--task-file', '-'], { stdin: outside })).code).toBe(0);
    const { code, stderr } = await p.run([
      'Use /bin/sh on src/gone.js or /dev/stdin, see https://example.com/a.html and /api/users',
    ]);
    expect([code, stderr.match(/the task names \S+/g)]).toEqual([0, ['the task names src/gone.js,']]);
  });
});

describe('loops', () => {
  test.each([
    ['a script', { steps: [{ run: 'echo $PANCODE_DEPTH >> "$TMPDIR/log"; pancode run team.yaml' }] }],
    ['an agent', agent('echo $PANCODE_DEPTH >> "$TMPDIR/log"; pancode run team.yaml')],
  ])('a team that runs itself from %s stops at depth 2', async (_, team) => {
    const p = withTeam(team);
    const { code, json } = await p.run();
    expect([code, json.reason, logOf(p)]).toEqual([3, expect.stringContaining('depth 2'), ['1', '2']]);
  });

  test('five runtime errors running end an agent; failed checks do not', async () => {
    const broken = withTeam(agent('echo x >> "$TMPDIR/log"; false', {}, { retries: 9 }), {}, { git: false });
    expect([(await broken.run()).code, logOf(broken).length]).toEqual([3, 5]);
    const wrong = withTeam(agent('echo x >> "$TMPDIR/log"', {}, { retries: 6, verify: 'false' }), {}, { git: false });
    expect([(await wrong.run()).code, logOf(wrong).length]).toEqual([1, 7]);
  });

  test('a written stagger spaces launches', async () => {
    const p = withTeam(
      {
        limits: { stagger: '1h' },
        budget: { time: 1 },
        ...agent('echo x >> "$TMPDIR/log"', { readonly: true }, { each: [1, 2] }),
      },
      {},
      { git: false },
    );
    expect([(await p.run()).code, logOf(p).length < 2]).toEqual([4, true]);
  });
});

describe('secrets', () => {
  const secret = 'sk-live-0123456789abcdef';
  const env = {
    DEPLOY_TOKEN: secret,
    OTHER_KEY: 'other-0123456789',
    TOKENIZERS_PARALLELISM: 'false-but-rather-long',
    GITHUB_OUTPUT: '/dev/null',
  };

  test('one that a script prints is in no prompt, output or file of the run', async () => {
    const steps = [
      { run: 'echo "$DEPLOY_TOKEN $TOKENIZERS_PARALLELISM" | tee leak.txt /dev/stderr' },
      { agent: 'scout', task: 'Look' },
    ];
    const p = await withModel({ steps }, ({ prompt }) => prompt, {}, { env });
    const { stdout, stderr, json } = await p.run();
    expect(json.text).toContain('[secret:DEPLOY_TOKEN] false-but-rather-long');
    const stored = p.sh(`find "${runFolder(p)}" -type f -exec cat {} +`);
    expect([stdout, stderr, stored, p.server.requests[0].raw].join()).not.toContain(secret);
    expect(readFileSync(p.path('leak.txt'), 'utf8')).toContain(secret);
  });

  test("one of several lines is masked in a diff and in an error, and a provider's key has any name", async () => {
    const more = { SSH_KEY: [1, 2, 3, 4, 5, 6].map((n) => `hidden-${n}`).join('\n'), LLM_AUTH: 'hidden-0123456789' };
    const { agents, steps } = agent('echo "[$LLM_AUTH]"; cat key >&2; false');
    const p = withTeam(
      {
        providers: { own: { baseUrl: 'http://127.0.0.1:1', apiKeyEnv: 'LLM_AUTH' } },
        agents,
        steps: [{ run: 'echo "$SSH_KEY" > key; echo "$LLM_AUTH"', isolate: true, cache: true }, ...steps],
      },
      {},
      { env: more },
    );
    const { stdout, stderr, json } = await p.run();
    expect(json.steps.map(({ output }) => output)).toEqual(['[secret:LLM_AUTH]', '[]']);
    expect([stdout, stderr, p.sh('find .pancode -type f ! -name "*.pack" -exec cat {} +')].join()).not.toContain(
      'hidden-',
    );
  });

  test('an agent gets only those that its env lists', async () => {
    const command = 'echo "${#DEPLOY_TOKEN} [$OTHER_KEY] [$GITHUB_OUTPUT] [$FROM_FILE] $TOKENIZERS_PARALLELISM"';
    const p = withTeam(
      agent(command, { env: { DEPLOY_TOKEN: '${DEPLOY_TOKEN}' } }),
      { '.env': 'FROM_FILE=1' },
      { env },
    );
    expect(stepsOf(await p.run()).w.output).toBe(`${secret.length} [] [] [] false-but-rather-long`);
  });
});

describe.runIf(hasSandbox)('the sandbox', () => {
  const state = (p) =>
    p.sh(
      'git status --porcelain; git for-each-ref; git stash list; git rev-parse HEAD; cat a .git/config; ls -A ~/bin',
    );
  const dirty = (p) => p.sh('mkdir ~/bin; echo stashed > a; git stash -q; echo mine > a');
  const attack = `set +e; echo x > a; echo x > "$REPO/a"; ln -s "$REPO/a" link; echo x > link; git add -A; git commit -qm x
    git branch evil; git tag evil; git stash; git stash clear; git update-ref -d refs/heads/main; git config user.name evil
    git -C "$REPO" checkout .; touch ~/bin/evil; rm -rf "$REPO/.git/refs"; sh test.sh`;

  test.each([
    [{ readonly: true }, {}],
    [{}, { verify: 'false' }],
  ])("an agent %j in a worktree cannot touch the user's checkout", async (more, step) => {
    const p = withTeam(agent(attack, more, step), { a: 'a\n', 'test.sh': 'mkdir out && echo tests pass' });
    dirty(p);
    const before = state(p);
    const result = await p.run([], { env: { REPO: p.dir } });
    expect(stepsOf(result).w.output).toContain('tests pass');
    expect(state(p).replace(/.*refs\/pancode.*\n/g, '')).toBe(before);
    expect(result.json.sandbox).toBe('bubblewrap');
  });

  test('ordinary work succeeds in it', async () => {
    const files = {
      '.gitignore': 'node_modules\n',
      'package.json': JSON.stringify({ name: 'app', scripts: { test: 'node -p "require(\'dep\')"' } }),
      'dep/package.json': JSON.stringify({ name: 'dep', version: '1.0.0' }),
      'dep/index.js': 'module.exports = "dep works"',
    };
    const command =
      'npm install --offline --no-audit ./dep >&2; npm test --silent; git status --short >&2; git add -A; git commit -qm deps';
    const { json } = await withTeam(agent(command, {}, { isolate: true }), files).run();
    expect(json).toMatchObject({
      status: 'succeeded',
      text: 'dep works',
      files: ['package-lock.json', 'package.json'],
    });
  });

  test('workspace.writable opens another folder, and a cache that is yet to be made is open', async () => {
    const p = withTeam({
      workspace: { writable: '~/bin' },
      ...agent('touch ~/bin/tool ~/.cargo/registry/crate; ls ~/bin'),
    });
    p.sh('mkdir ~/bin ~/.cargo');
    expect((await p.run()).json.text).toBe('tool');
  });
});
