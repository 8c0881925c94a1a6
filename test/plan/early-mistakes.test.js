import { chmodSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { mistakes } from '../support/plan.js';
import { project } from '../support/project.js';

const bare = (files) => project(files, { git: false });

describe('shell syntax', () => {
  test('validate points at each script that bash cannot parse, and a run starts nothing', async () => {
    const p = bare({
      '.pancode/config.yaml': 'workspace: { setup: npm ci && }\n',
      'team.yaml': `steps:
  - run: touch ran
  - run: |
      echo one
      done
      echo three
  - agent: { name: w, command: "cat | | wc" }
    task: Work.
    verify: echo "x
`,
    });
    const { json } = await p.pancode(['validate', 'team.yaml', '--json']);
    expect(json[0].diagnostics.map(({ file, line, message }) => [file, line, message])).toEqual([
      ['.pancode/config.yaml', 1, expect.stringMatching(/^bash cannot parse this script: unexpected end of file/)],
      ['team.yaml', 5, "bash cannot parse line 2 of this script: near unexpected token `done'"],
      ['team.yaml', 7, "bash cannot parse this script: near unexpected token `|'"],
      ['team.yaml', 9, 'bash cannot parse this script: unexpected EOF while looking for matching `"\''],
    ]);
    expect((await p.run()).code).toBe(2);
    expect(p.exists('ran')).toBe(false);
  });

  const wrong = (...scripts) => mistakes({ steps: scripts.map((run) => ({ run })) }).length;

  test('two scripts that would close each other are two mistakes', () => {
    expect(wrong('echo "a', 'echo b"', 'if true; then', 'fi', '{ true', '}')).toBe(6);
  });

  test('whatever bash runs is accepted', () => {
    const sound = [
      'cat <<EOF\nno end mark',
      "cat <<'EOF'\n\" ( fi\nEOF",
      'echo a \\',
      '# only a comment (',
      'shopt -s extglob\nls !(a|b)',
      'case $1 in a) echo "$(date)" ;; esac',
      'time npm test',
      'sleep 1 &',
    ];
    expect(wrong(...sound)).toBe(0);
  });

  test('checking runs no part of a script, and no start-up file', async () => {
    const escapes = ['fi; }\ntouch ran', 'fi; }; touch ran; { if :; then :', 'fi; } & touch ran & { if :; then :'];
    const steps = ['echo $(touch ran) > "ran"', ...escapes].map((run) => ({ run }));
    const p = bare({ 'team.yaml': { steps }, 'start.sh': 'touch ran' });
    await p.pancode(['validate', 'team.yaml'], { env: { BASH_ENV: p.path('start.sh') } });
    expect(p.exists('ran')).toBe(false);
  });
});

test('a literal regular expression must compile', () => {
  const about = (pattern) =>
    mistakes({
      steps: [
        { id: 'a', run: 'true' },
        { run: 'true', if: `steps.a.output.matches(${pattern})` },
      ],
    });
  expect(about('"("')).toEqual(['invalid regular expression `(`: unterminated group']);
  expect(about('"(?i)ok"')).toEqual([
    'invalid regular expression `(?i)ok`: invalid group; to ignore case, write `.lowerAscii().matches(…)`',
  ]);
  expect(about('"^\\\\(a|b\\\\)$"')).toEqual([]);
  expect(about('r"\\(" + steps.a.output')).toEqual([]);
});

describe('a missing program', () => {
  const first = { id: 'first', agent: { name: 'paid', command: 'touch "$TMPDIR/paid"' }, task: 'Work.' };
  const using = (agent, more) => ({ id: 'second', agent: { name: 'w', ...agent }, task: 'Work.', ...more });
  const api = { model: 'ollama/any', mcp: ['s'] };

  test.for([
    ['of a list', { command: ['no-such-agent', '-v'] }, 'agent w needs `no-such-agent`, which is not on PATH'],
    ['of a script', { command: 'no-such-agent -v | cat' }, 'agent w needs `no-such-agent`, which is not on PATH'],
    ['before quotes', { command: 'no-such-agent -p "$(cat)" 2>&1' }, 'needs `no-such-agent`, which is not on PATH'],
    ['of an ACP agent', { runtime: 'acp', command: ['/no/such'] }, 'needs `/no/such`, which is no executable file'],
    ['of an MCP server', api, 'MCP server s of agent w needs `${PREFIX}-server`, which is not on PATH'],
  ])('%s stops the run before its first step', async ([, agent, message]) => {
    const p = bare({
      'team.yaml': { mcpServers: { s: { command: '${PREFIX}-server' } }, steps: [first, using(agent)] },
    });
    const { code, stderr } = await p.run([], { env: { PREFIX: 'no-such' } });
    expect(stderr).toContain(message);
    expect(stderr).toMatch(/^team\.yaml:\d+:\d+: /);
    expect(code).toBe(2);
    expect(p.exists('../tmp/paid')).toBe(false);
  });

  const tool = (path) => `printf '#!/bin/sh\\necho built' > ${path}; chmod +x ${path}`;

  test.for([
    ['a script installs it', [{ run: tool('"$HOME/made"') }, using({ command: ['made'] })]],
    ['an agent builds it', [{ ...first, agent: { name: 'b', command: tool('made') } }, using({ command: './made' })]],
    ['a sub-team installs it', [{ team: 'install.yaml' }, { chain: [using({ command: ['made'] })] }]],
  ])('is only a warning if %s', async ([, steps]) => {
    const p = bare({ 'team.yaml': { steps }, 'install.yaml': { steps: [{ run: tool('"$HOME/made"') }] } });
    const { json, stderr } = await p.run([], { env: { PATH: `${p.env.PATH}:${p.home}` } });
    expect(json.text).toBe('built');
    expect(stderr).toMatch(/warning: agent w needs `.*made`.*an earlier step has to provide it/);
  });

  test('is not excused by a script that runs beside it or after it', async () => {
    const steps = [{ batch: [{ run: 'true' }, using({ command: ['no-such-agent'] })] }, { run: 'true' }];
    expect((await bare({ 'team.yaml': { steps } }).pancode(['plan', 'team.yaml'])).code).toBe(2);
  });

  test('is only a warning on a step that may be skipped', async () => {
    const steps = [using({ command: ['no-such-agent'] }, { if: 'false' })];
    const { code, stderr } = await bare({ 'team.yaml': { steps } }).run();
    expect(stderr).toContain('so its step will fail if it runs');
    expect(code).toBe(0);
  });

  test('is only a warning for an agent that a conflict would call', async () => {
    const agents = { mender: { command: ['no-such-agent'] } };
    const p = project({ 'team.yaml': { agents, steps: [{ ...first, onConflict: 'mender' }] } });
    const { code, stderr } = await p.pancode(['plan', 'team.yaml']);
    expect(stderr).toContain('agent mender needs `no-such-agent`');
    expect(code).toBe(0);
  });

  test("is looked for neither on a PATH that the team sets, nor among bash's own words", async () => {
    const agents = {
      own: { command: ['tool'], env: { PATH: '${HOME}/../work/bin:${PATH}' } },
      builtin: { command: 'cd bin' },
      fallback: { command: 'no-such-agent || true' },
      continued: { command: 'no-such-agent \\\n  || true' },
      piped: { command: 'no-such-agent |\n  cat || true' },
      quoted: { command: 'no-such-agent "a\nb" || true' },
      assignment: { command: 'A=1 true' },
    };
    const p = bare({ 'team.yaml': { agents, workflow: 'parallel' }, 'bin/tool': '#!/bin/sh\n' });
    chmodSync(p.path('bin/tool'), 0o755);
    expect(await p.pancode(['plan', 'team.yaml'])).toMatchObject({ code: 0, stderr: '' });
  });

  test('does not matter to scripted answers', async () => {
    const steps = [using({ command: ['no-such-agent'] })];
    const p = bare({ 'team.yaml': { steps }, 'answers.yaml': { answers: { second: 'Done.' } } });
    expect((await p.run(['--script', 'answers.yaml'])).json.text).toBe('Done.');
  });
});

describe('a provider with no price', () => {
  const budget = { usd: 5 };
  const elsewhere = { OPENAI_BASE_URL: 'http://127.0.0.1:1/v1' };
  const start = ({ team, step, agent, provider }) => {
    const work = { agent: { name: 'w', model: 'own/m', ...agent }, task: 'Work.' };
    const providers = { own: { baseUrl: 'http://127.0.0.1:1/v1', ...provider } };
    return bare({ 'team.yaml': { providers, ...team, steps: [{ run: 'touch ran' }, { chain: [work], ...step }] } });
  };

  test('is refused under a `usd` budget before the first step', async () => {
    const p = start({ team: { budget } });
    const { code, json } = await p.run();
    expect(json.reason).toBe(
      'agent w: own/m has no known price, so a `usd` budget cannot hold; set providers.own.price, or use `budget.tokens`',
    );
    expect(code).toBe(3);
    expect(p.exists('ran')).toBe(false);
  });

  test.for([
    ['`--budget`', 3, { flags: ['--budget', '1'] }],
    ['the budget of a step around it', 3, { step: { budget } }],
    ["its agent's budget", 3, { agent: { budget } }],
    ["a vendor's name at another address", 3, { team: { budget }, agent: { model: 'openai/own' }, env: elsewhere }],
    ['the default ceiling', 0, {}],
    ['a budget in tokens', 0, { team: { budget: { tokens: 1000 } } }],
    ['a price of 0', 0, { team: { budget }, provider: { price: { input: 0, output: 0 } } }],
  ])('with %s, plan ends with %i', async ([, code, { flags = [], env, ...parts }]) => {
    expect((await start(parts).pancode(['plan', 'team.yaml', ...flags], { env })).code).toBe(code);
  });
});
