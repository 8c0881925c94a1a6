import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { logOf, stepsOf, waitFor, withTeam } from '../support/teams.js';

const plain = { git: false };
const echo = { echo: { command: 'cat' } };

describe('order', () => {
  test('a step starts when its own needs end, not when a layer does', async () => {
    const chain = [1, 2, 3].map((n) => ({
      id: `c${n}`,
      run: n < 3 ? 'true' : 'touch "$TMPDIR/end"',
      ...(n === 1 && { needs: [] }),
    }));
    const p = withTeam({ steps: [{ id: 'slow', run: waitFor('end'), timeout: '20s' }, ...chain] }, {}, plain);
    expect((await p.run()).code).toBe(0);
  });

  test('a failure skips its dependents, with the reason, and independent work finishes', async () => {
    const steps = [
      { id: 'a', run: 'echo partial; echo why >&2; exit 7' },
      { id: 'b', run: 'echo b' },
      { id: 'c', run: 'echo c' },
      { id: 'free', run: 'sleep 0.1; echo free', needs: [] },
    ];
    const result = await withTeam({ steps }, {}, plain).run();
    expect(result.code).toBe(1);
    expect(stepsOf(result)).toMatchObject({
      a: { status: 'failed', output: 'partial', reason: 'exit code 7: why' },
      b: { status: 'skipped', reason: 'a failed' },
      c: { status: 'skipped', reason: 'a failed' },
      free: { status: 'succeeded', output: 'free' },
    });
  });

  test('a step skipped by `if` holds nothing back, and `previous` passes over it', async () => {
    const steps = [
      { id: 'a', run: 'echo first' },
      { id: 'b', run: 'echo second', if: 'steps.a.output == "other"' },
      { run: 'cat', stdin: '{{previous.output}} [{{steps.b.output}}] {{steps.b.ok}} {{steps.b.skipped}}' },
    ];
    expect((await withTeam({ steps }, {}, plain).run()).json.text).toBe('first [] false true');
  });

  test('random graphs keep their order and the concurrency limit, and run each step once', async () => {
    const graph = fc.array(fc.subarray([1, 2, 3, 5]), { minLength: 4, maxLength: 14 });
    const holds = async (offsets, concurrency) => {
      const steps = offsets.map((back, n) => ({
        id: `s${n}`,
        needs: back.filter((by) => by <= n).map((by) => `s${n - by}`),
        run: `echo +s${n} >> "$TMPDIR/log"; sleep 0.01; echo -s${n} >> "$TMPDIR/log"`,
      }));
      const p = withTeam({ steps, limits: { concurrency } }, {}, plain);
      expect((await p.run()).code).toBe(0);
      const log = logOf(p);
      expect(log.toSorted()).toEqual(steps.flatMap(({ id }) => [`+${id}`, `-${id}`]).sort());
      for (const { id, needs } of steps) {
        for (const need of needs) expect(log.indexOf(`-${need}`)).toBeLessThan(log.indexOf(`+${id}`));
      }
      let live = 0;
      for (const line of log) {
        live += line[0] === '+' ? 1 : -1;
        expect(live).toBeLessThanOrEqual(concurrency);
      }
    };
    await fc.assert(fc.asyncProperty(graph, fc.integer({ min: 1, max: 4 }), holds), { seed: 7, numRuns: 8 });
  });

  test('nested each, batch and team finish at concurrency 1', async () => {
    const sub = {
      inputs: { n: { type: 'string' } },
      steps: [{ each: ['x', 'y'], run: 'echo $V', env: { V: '{{inputs.n}}{{item}}' } }],
    };
    const steps = [{ each: ['1', '2'], batch: [{ team: 'sub.yaml', inputs: { n: '{{item}}' } }, { run: 'echo z' }] }];
    const { json } = await withTeam({ steps, limits: { concurrency: 1 } }, { 'sub.yaml': sub }, plain).run();
    const flat = json.steps[0].output.map(([team, z]) => [JSON.parse(team), z]);
    expect(flat).toEqual([
      [['1x', '1y'], 'z'],
      [['2x', '2y'], 'z'],
    ]);
  });
});

describe('values', () => {
  test('output arrives byte for byte in a prompt, stdin and env, and runs nothing', async () => {
    const text = `$(touch x) \`touch y\` $& $1 \${HOME} "a" 'b' <b>&amp; {{task}} \\{{x}} é😀\r\n  end `;
    const steps = [
      { id: 'a', run: 'cat text.txt' },
      { id: 'context', agent: 'echo', task: 'Look' },
      { id: 'prompt', agent: 'echo', task: '<{{steps.a.output}}>' },
      { id: 'stdin', run: 'cat', stdin: '{{steps.a.output}}' },
      { id: 'env', run: 'printf %s "$V"', env: { V: '{{steps.a.output}}' } },
    ];
    const p = withTeam({ agents: echo, steps }, { 'text.txt': text }, plain);
    const { context, prompt, stdin, env } = stepsOf(await p.run());
    expect([prompt.output, stdin.output, env.output]).toEqual([`<${text}>`, text, text]);
    expect(context.output).toContain(`\n${text}\n`);
    expect([p.exists('x'), p.exists('y')]).toEqual([false, false]);
  });

  test('20 MB reaches the next step whole, and is refused as a variable', async () => {
    const steps = [
      { id: 'big', run: 'head -c 20000000 /dev/zero | tr "\\0" x' },
      { id: 'count', run: 'wc -c', stdin: '{{steps.big.output}}' },
      { id: 'unread', run: 'true', stdin: '{{steps.big.output}}' },
      { id: 'env', run: 'true', env: { BIG: '{{steps.big.output}}' } },
    ];
    const { count, unread, env } = stepsOf(await withTeam({ steps }, {}, plain).run());
    expect([count.output.trim(), unread.status]).toEqual(['20000000', 'succeeded']);
    expect(env.reason).toMatch(/env BIG is too large.*`stdin`/);
  });

  test('a script that prints without end is stopped', async () => {
    const { json } = await withTeam({ steps: [{ run: 'yes' }] }, {}, plain).run();
    expect(json.reason).toContain('64 MB');
  });

  test('scripts fail early, have no input unless given one, and can name their streams', async () => {
    const steps = [
      { id: 'named', run: 'echo a; echo b > /dev/stdout; echo c > /dev/stderr; cat /dev/stdin', stdin: 'd' },
      { id: 'closed', run: 'cat; basename "$PWD"', cwd: 'sub' },
      { id: 'pipe', run: 'false | true; echo reached' },
    ];
    const { named, closed, pipe } = stepsOf(await withTeam({ steps }, { 'sub/f': '' }, plain).run());
    expect([named.output, closed.output, pipe.status, pipe.output]).toEqual(['a\nb\nd', 'sub', 'failed', '']);
  });

  test('inputs come from flags and files, and the task from stdin', async () => {
    const inputs = { n: { type: 'integer' }, note: { type: 'string' }, on: { type: 'boolean', default: true } };
    const p = withTeam(
      { inputs, steps: [{ run: 'cat', if: 'inputs.n + 1 == 3', stdin: '{{task}} {{inputs.note}} {{inputs.on}}' }] },
      { f: '{{n}}' },
      plain,
    );
    const { stdout } = await p.pancode(
      ['run', 'team.yaml', '-i', 'n=2', '--input-file', 'note=f', '--task-file', '-'],
      { stdin: 'do' },
    );
    expect(stdout).toBe('do {{n}} true\n');
    expect(await p.run(['do', '-i', 'note=x'])).toMatchObject({ code: 2, stderr: expect.stringContaining('n') });
  });

  test('a long diff is given as its files, and the prompt says so', async () => {
    const agents = { ...echo, writer: { command: 'seq 100000 > long.txt' } };
    const { json } = await withTeam({
      agents,
      steps: [
        { agent: 'writer', task: 'w' },
        { agent: 'echo', task: 'r' },
      ],
    }).run();
    expect(json.text).toMatch(/over 200 kB[\s\S]*long\.txt/);
    expect(json.text).not.toContain('99999');
  });
});

describe('failure', () => {
  test('retries, timeout and allowFailure', async () => {
    const steps = [
      { id: 'flaky', run: 'echo x >> "$TMPDIR/log"; [ $(wc -l < "$TMPDIR/log") = 3 ]', retries: 5 },
      { id: 'slow', run: 'sleep 30', timeout: '100ms', allowFailure: true },
      { run: 'cat', stdin: '{{steps.flaky.ok}} {{steps.slow.ok}}' },
    ];
    const p = withTeam({ steps }, {}, plain);
    const result = await p.run();
    expect([result.code, result.json.text, logOf(p).length]).toEqual([0, 'true false', 3]);
    expect(stepsOf(result).slow.reason).toBe('timed out after 100ms');
  });

  test.each([
    [undefined, 1],
    [2, 0],
    [3, 1],
  ])('a batch with one failure in three and minSuccess %s exits %s', async (minSuccess, code) => {
    const batch = [{ run: 'sleep 0.1; echo a' }, { run: 'echo b; false' }, { run: 'echo c' }];
    const result = await withTeam({ steps: [{ batch, minSuccess }] }, {}, plain).run();
    expect([result.code, result.json.steps[0].output]).toEqual([code, ['a', 'b', 'c']]);
  });

  test.each([
    ['a rejection', { run: 'echo 1', failIf: 'self.output == "1"' }, 6],
    ['a pause', { approve: 'Go?' }, 5],
    ['the budget', { run: 'sleep 30', budget: { time: '50ms' } }, 4],
    ['an expression that fails', { run: 'echo x', failIf: 'int(self.output) > 1' }, 1],
  ])('allowFailure and minSuccess do not hide %s', async (_, step, code) => {
    const outranked = { batch: [{ ...step, allowFailure: true }, { run: 'false' }] };
    const batch = [outranked, { run: 'true' }];
    const p = withTeam({ steps: [{ batch, minSuccess: 1, allowFailure: true }, { run: 'touch after' }] }, {}, plain);
    expect([(await p.run()).code, p.exists('after')]).toEqual([code, false]);
  });

  test('nor do they hide a rejection beside a failure, or a timeout; an `each` with a failed item is not ok', async () => {
    const steps = [
      { id: 'some', each: [1], run: 'false', allowFailure: true },
      { id: 'said', run: 'cat', stdin: '{{steps.some.ok}}' },
      { id: 'both', batch: [{ run: 'false' }, { run: 'true', failIf: 'self.ok' }], allowFailure: true, retries: 1 },
      {
        id: 'late',
        needs: [],
        timeout: '500ms',
        chain: [{ each: [0, 30], minSuccess: 1, env: { N: '{{item}}' }, run: 'sleep $N' }],
      },
    ];
    const { said, both, late } = stepsOf(await withTeam({ steps }, {}, plain).run());
    expect([said.output, both.status, late.reason]).toEqual(['false', 'rejected', 'timed out after 500ms']);
  });

  test('a failure outranks a rejection, and a rejection a pause', async () => {
    const [fail, reject, pause] = [{ run: 'false' }, { run: 'true', failIf: 'self.ok' }, { approve: 'Go?' }];
    const code = async (...batch) => (await withTeam({ steps: [{ batch }] }, {}, plain).run()).code;
    expect([await code(pause, reject, fail), await code(pause, reject)]).toEqual([1, 6]);
  });
});

describe('output', () => {
  const output = {
    type: 'object',
    required: ['count'],
    properties: { count: { type: 'integer' }, code: { type: 'string' } },
  };
  const answering = (...answers) => {
    const p = withTeam(
      {
        agents: {
          a: {
            command:
              'cat >> "$TMPDIR/prompts"; echo x >> "$TMPDIR/log"; cat "$TMPDIR/$(wc -l < "$TMPDIR/log" | tr -d " ")"',
          },
        },
        steps: [{ id: 'a', agent: 'a', task: 'Count', output }],
      },
      {},
      plain,
    );
    for (const [at, answer] of answers.entries()) writeFileSync(join(p.tmp, String(at + 1)), answer);
    return p;
  };

  test('an agent is shown its errors and asked again', async () => {
    const value = { count: 1, code: '```js\nx\n```' };
    const p = answering('{"count": "many"}', `Here:\n\`\`\`json\n${JSON.stringify(value)}\n\`\`\`\nDone.`);
    expect(stepsOf(await p.run()).a.output).toEqual(value);
    expect(logOf(p, 'prompts').join('\n')).toMatch(/"required":\["count"\][\s\S]*many[\s\S]*count.*integer/);
  });

  test('twice at most', async () => {
    const p = answering('no', 'no', 'no', '{"count": 1}');
    expect([(await p.run()).code, logOf(p).length]).toEqual([1, 3]);
  });
});
