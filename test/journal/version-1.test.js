import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { stepsOf } from '../support/teams.js';
import { restore } from './version-1.js';

// The fixture is the folder of a real run that paused, was resumed and failed. It must open for ever: never remake it.
test('a run written by version 1 of the journal opens in every view', async () => {
  const p = project({}, { git: false });
  cpSync(join(import.meta.dirname, 'fixtures/version-1'), p.path('.pancode/runs/tk9dn2jv'), { recursive: true });
  const commands = ['show last --json', 'runs', 'cost last', 'batches', 'metrics', 'report last -o -'];
  const [{ json }, ...views] = await Promise.all(commands.map((line) => p.pancode(line.split(' '))));

  expect(json).toMatchObject({
    id: 'tk9dn2jv',
    status: 'failed',
    usage: { inputTokens: 53_200, outputTokens: 2940, costUsd: 0.1713 },
    files: ['src/cart.js', 'src/cart.ts', 'src/price.js', 'src/price.ts'],
    kept: [{ path: 'lint', files: ['lint.txt'] }],
    decisions: [{ path: 'ok', decision: 'approve' }],
  });
  expect(json.steps.map(({ path }) => path).join(' ')).toBe(
    'port port[src/cart.js] port[src/price.js] ok audit count count#1 count#2 lint',
  );
  expect(json.steps[1].jobs[0].tools.map(({ name }) => name)).toEqual(['read', 'write', 'bash']);
  expect(json.steps[5].output.split('\n')).toHaveLength(1200);
  const expected = [/failed +migrate/, /reviewer .* \$0.0219/, /port .* 2 succeeded/, /1 failed/, /An empty cart/];
  expect(views.map(({ stdout }) => stdout)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

const UNTOUCHED = { 'notes.txt': 'start\n' };

/**
 * Each fixture as it was left, and what comes of it once `resumed`. `steps` has the paths by status, in the order shown;
 * `kept` the files of kept work by step; `ran` what the agents and scripts of the resume log, sorted.
 */
const RUNS = {
  succeeded: {
    id: 'kvkjwb3x',
    status: 'succeeded',
    startedAt: '2027-01-04T12:37:29.295Z',
    durationMs: 772,
    steps: {
      succeeded:
        'first fan fan[a] fan[b] loop loop#1 loop#2 best best~1 best~2 best~judge sub sub/inner long marked last aside',
      failed: 'flaky',
    },
    kept: { 'best~1': ['best.txt'] },
    answer: 'Wrote sub-hello as line 1.',
    agents: ['rival', 'umpire', 'writer'],
    resumed: {
      ran: [],
      text:
        'Wrote hello as line 2. Wrote a as line 1. Wrote b as line 1. Wrote round2 as line 2. try 2 ' +
        'Wrote sub-hello as line 1. Wrote marked! as line 3. Wrote last as line 4.',
      texts: {
        'a.txt': 'a\n',
        'aside.txt': 'aside\n',
        'b.txt': 'b\n',
        'best.txt': 'try 2\n',
        'loop.txt': 'round1\nround2\n',
        'notes.txt': 'start\nhello\nmarked!\nlast\n',
        'sub.txt': 'sub-hello\n',
      },
    },
  },
  'paused-revised': {
    id: 'hcw9tvfx',
    status: 'paused',
    startedAt: '2027-01-04T12:37:30.255Z',
    durationMs: 366,
    steps: {
      succeeded: 'fan fan[a] fan[a]/build fan[a]/review fan[b] fan[b]/build fan[b]/review',
      paused: 'gate',
      skipped: 'ship',
    },
    kept: {},
    answer: 'Read 2 of b.',
    agents: ['critic', 'writer'],
    resumed: {
      ran: ['ship'],
      text: 'Read 2 of a. Read 2 of b. Wrote ship as line 2.',
      texts: { 'a.txt': 'a\na\n', 'b.txt': 'b\nb\n', 'notes.txt': 'start\nship\n' },
    },
  },
  'paused-isolated': {
    id: 'kh9vcd8v',
    status: 'paused',
    startedAt: '2027-01-04T12:37:30.864Z',
    durationMs: 77,
    steps: { succeeded: 'draft', paused: 'gate', skipped: 'ship' },
    kept: { '': ['notes.txt'] },
    answer: 'Wrote draft as line 2.',
    agents: ['writer'],
    resumed: {
      ran: ['ship'],
      text: 'Wrote draft as line 2. Wrote ship as line 3.',
      texts: { 'notes.txt': 'start\ndraft\nship\n' },
    },
  },
  failed: {
    id: 'f8s34sqr',
    status: 'failed',
    startedAt: '2027-01-04T12:37:31.088Z',
    durationMs: 370,
    steps: { succeeded: 'fan[a] fan[c] left loop#1 loop#2', failed: 'fan fan[b] right loop', skipped: 'last' },
    kept: { 'fan[b]': ['b.txt'], loop: ['loop.txt'], right: ['notes.txt'] },
    answer: 'Wrote left as line 2.',
    agents: ['writer'],
    resumed: {
      ran: ['b', 'last', 'right', 'round3'],
      text:
        'Wrote a as line 1. Wrote b as line 1. Wrote c as line 1. ' +
        'Wrote right as line 3. Wrote round3 as line 3. Wrote last as line 4.',
      texts: {
        'a.txt': 'a\n',
        'b.txt': 'b\n',
        'c.txt': 'c\n',
        'loop.txt': 'round1\nround2\nround3\n',
        'notes.txt': 'start\nleft\nright\nlast\n',
      },
    },
  },
  'killed-fan-out': {
    id: 'b69hhxk3',
    status: 'interrupted',
    startedAt: '2027-01-04T12:37:32.316Z',
    durationMs: 215,
    steps: { succeeded: 'fan[a]', interrupted: 'fan fan[b] fan[c]', pending: 'last' },
    kept: {},
    answer: 'Wrote b as line 1.',
    agents: ['writer'],
    resumed: {
      ran: ['c', 'd', 'last'],
      text: 'Wrote a as line 1. Wrote b as line 1. Wrote c as line 1. Wrote d as line 1. Wrote last as line 2.',
      texts: { 'a.txt': 'a\n', 'b.txt': 'b\n', 'c.txt': 'c\n', 'd.txt': 'd\n', 'notes.txt': 'start\nlast\n' },
    },
  },
  'killed-chain': {
    id: 'jbppkvvv',
    status: 'interrupted',
    startedAt: '2027-01-04T12:37:34.060Z',
    durationMs: 91,
    steps: { succeeded: 'first work/one', interrupted: 'work work/two', pending: 'last' },
    kept: {},
    answer: 'Wrote one! as line 1.',
    agents: ['writer'],
    resumed: {
      ran: ['last', 'three', 'two'],
      text: 'Wrote one! as line 1. Wrote three! as line 3. Wrote last as line 3.',
      texts: { 'chain.txt': 'one!\ntwo!\nthree!\n', 'notes.txt': 'start\nfirst\nlast\n' },
    },
  },
};

const type = (p, line) => p.pancode(line.split(' '));

function byStatus(steps) {
  const paths = {};
  for (const { path, status } of steps) paths[status] = status in paths ? `${paths[status]} ${path}` : path;
  return paths;
}

/** What `pancode test` says of the exported run. */
async function exportAndTest(p) {
  const exported = await type(p, 'export last -o team.test.yaml');
  const tested = await type(p, 'test team.test.yaml');
  return exported.stderr + tested.stdout;
}

const PASSED = '✓ team.test.yaml\n1 test: 1 passed\n';

describe.each(Object.keys(RUNS))('the %s run of version 1', (name) => {
  const { id, status, startedAt, durationMs, steps, kept, answer, agents, resumed } = RUNS[name];
  const killed = status === 'interrupted';

  describe('as it was left', () => {
    const seen = {};
    beforeAll(async () => {
      const p = restore(name);
      seen.journalBefore = p.journal();
      seen.runs = (await type(p, 'runs --json')).json;
      seen.json = (await type(p, 'show last --json')).json;
      seen.text = (await type(p, `show ${id}`)).stdout;
      seen.report = (await type(p, 'report last -o -')).stdout;
      seen.cost = (await type(p, 'cost last --json')).json;
      if (!killed) seen.tested = await exportAndTest(p);
      seen.journalAfter = p.journal();
      seen.undo = await type(p, 'undo last');
      seen.undone = p.texts();
    }, 60_000);

    test('is listed', () => {
      expect(seen.runs).toMatchObject([{ id, team: name, status, startedAt, durationMs }]);
    });

    test('is shown with its status and times', () => {
      expect(seen.json).toMatchObject({ id, team: name, status, startedAt, durationMs });
    });

    test('is shown with the status of each step', () => {
      expect(byStatus(seen.json.steps)).toEqual(steps);
    });

    test('is shown with its kept work', () => {
      expect(Object.fromEntries((seen.json.kept ?? []).map(({ path, files }) => [path, files]))).toEqual(kept);
    });

    test('is shown as text, with a heading for each step', () => {
      const headings = [...seen.text.matchAll(/^ *[^\s│] (\S+) (\w+)\b(?! · run )/gm)];
      expect(byStatus(headings.map(([, path, status]) => ({ path, status })))).toEqual(steps);
    });

    test('is shown as text, with its answers', () => {
      expect(seen.text).toContain(`│ ${answer}\n`);
    });

    test('is reported with its status', () => {
      expect(seen.report).toContain(`<title>${name} · ${status} · ${id}</title>`);
    });

    test('is reported with its answers', () => {
      expect(seen.report).toContain(`>${answer}<`);
    });

    test('has an unknown cost for each agent', () => {
      const costs = seen.cost.agents.map(({ agent, usage }) => [agent, usage.costUsd]);
      expect(costs.sort()).toEqual(agents.map((agent) => [agent, null]));
    });

    if (!killed) {
      test('is exported as a test that passes', () => {
        expect(seen.tested).toBe(PASSED);
      });
    }

    test('keeps its journal byte for byte through the commands that only read', () => {
      expect(seen.journalAfter).toBe(seen.journalBefore);
    });

    test('is undone', () => {
      expect({ code: seen.undo.code, texts: seen.undone }).toEqual({ code: 0, texts: UNTOUCHED });
    });
  });

  describe('once resumed', () => {
    const seen = {};
    beforeAll(async () => {
      const p = restore(name);
      p.mend();
      seen.first = await p.resume(...(status === 'paused' ? ['--approve'] : []));
      seen.texts = p.texts();
      if (killed) seen.tested = await exportAndTest(p);
      seen.second = await p.resume();
      seen.textsAfterSecond = p.texts();
      seen.runs = (await type(p, 'runs --json')).json;
      await type(p, 'undo last');
      seen.undone = p.texts();
    }, 60_000);

    test('succeeds with the whole result', () => {
      expect(seen.first).toMatchObject({ code: 0, json: { id, status: 'succeeded', text: resumed.text } });
    });

    test('has repeated nothing that was finished', () => {
      expect(seen.first.ran).toEqual(resumed.ran);
    });

    test('has made each edit once', () => {
      expect(seen.texts).toEqual(resumed.texts);
    });

    if (killed) {
      test('is exported as a test that passes', () => {
        expect(seen.tested).toBe(PASSED);
      });
    }

    test('gives the same result on a second resume, and runs nothing', () => {
      expect(seen.second).toMatchObject({ code: 0, json: { text: resumed.text }, ran: [] });
    });

    test('changes no file on a second resume', () => {
      expect(seen.textsAfterSecond).toEqual(resumed.texts);
    });

    test('is listed as the same run', () => {
      expect(seen.runs).toMatchObject([{ id, status: 'succeeded', startedAt }]);
    });

    test('is undone, with what it did before the upgrade', () => {
      expect(seen.undone).toEqual(UNTOUCHED);
    });
  });
});

describe('the record of a version 1 run', () => {
  let shown;
  beforeAll(async () => {
    shown = await type(restore('succeeded'), 'show last --json');
  }, 60_000);

  test('has its task, inputs, result and files', () => {
    const { text, texts } = RUNS.succeeded.resumed;
    const files = Object.keys(texts);
    expect(shown.json).toMatchObject({ task: 'the release', inputs: { word: 'hello' }, text, files });
  });

  test('has a long output whole', () => {
    expect(stepsOf(shown).long.output).toBe(Array.from({ length: 1100 }, (_, index) => index + 1).join('\n'));
  });

  test('has the prompt of a step', () => {
    expect(stepsOf(shown).first.jobs).toMatchObject([
      { role: 'agent', agent: 'writer', text: 'Append hello to notes.txt for the release' },
    ]);
  });

  test('has the diff of a step', () => {
    expect(stepsOf(shown).marked.diff).toContain('@@ -1,2 +1,3 @@\n start\n hello\n+marked!\n');
  });

  test('has the reason for an allowed failure', () => {
    expect(stepsOf(shown).flaky).toMatchObject({ reason: 'exit code 3', exitCode: 3 });
  });

  test('has the decisions of a person', async () => {
    const { json } = await type(restore('paused-revised'), 'show last --json');
    expect(json.decisions).toMatchObject([{ path: 'gate', decision: 'revise', note: 'Once more.' }]);
  });

  test.each([
    ['show last --json', (json) => json.usage],
    ['cost last --json', (json) => json.usage],
    ['runs --json', ([run]) => run.usage],
  ])('has an unknown cost in `%s` if its agent was killed', async (line, usageIn) => {
    const { json } = await type(restore('killed-in-place'), line);
    expect(usageIn(json).costUsd).toBeNull();
  });
});

describe('resuming a version 1 run', () => {
  const edited = (name, file, from, to) => {
    const p = restore(name);
    if (!p.read(file).includes(from)) throw new Error(`${file} does not hold ${from}`);
    p.write({ [file]: p.read(file).replace(from, to) });
    return p;
  };

  test.each([
    ['a task', 'succeeded', 'team.yaml', 'Append marked', 'Append other', 'last other'],
    ['a script', 'succeeded', 'team.yaml', 'echo aside >> aside.txt', 'true', 'aside'],
    ['`env`', 'succeeded', 'team.yaml', 'MARK: "!"', 'MARK: "?"', 'last marked'],
    ['a partial', 'succeeded', 'templates/closing.md', 'last', 'other', 'other'],
    ['the inputs of a sub-team', 'succeeded', 'team.yaml', '"sub-', '"new-', 'flaky last long marked new-hello'],
    ['a timeout', 'succeeded', 'team.yaml', 'id: first', 'id: first\n    timeout: 5m', ''],
    ['`env` around a finished step', 'killed-chain', 'team.yaml', 'MARK: "!"', 'MARK: "?"', 'last one three two'],
    ['`env` of an item that waits to land', 'killed-fan-out', 'team.yaml', 'ITEM: "', 'ITEM: "x', 'a b c d last'],
  ])('after an edit to %s runs what changed and what waits for it', async (_, name, file, from, to, expected) => {
    const { ran, code } = await edited(name, file, from, to).resume();
    expect({ code, ran: ran.join(' ') }).toEqual({ code: 0, ran: expected });
  });

  test('asks again if the step before the gate was edited', async () => {
    const p = edited('paused-isolated', 'team.yaml', 'Append draft', 'Append other');
    expect(await p.resume('--approve')).toMatchObject({ code: 5, ran: ['other'] });
  });

  test('with no answer pauses again, and does not repeat the revision', async () => {
    expect(await restore('paused-revised').resume()).toMatchObject({ code: 5, ran: [] });
  });

  test('with a revision shows the agent its earlier answer', async () => {
    const p = restore('paused-isolated');
    await p.resume('--revise', 'Shorter.');
    expect(p.prompt('draft')).toMatch(/Wrote draft as line 2\..*<note>\nShorter\.\n<\/note>/s);
  });

  describe('with a second revision of an `each`', () => {
    let p;
    let revised;
    beforeAll(async () => {
      p = restore('paused-revised');
      revised = await p.resume('--revise', 'Shorter.');
    }, 60_000);

    test('runs each item once more, and asks again', () => {
      expect(revised).toMatchObject({ code: 5, ran: ['a', 'b', 'review-a', 'review-b'] });
    });

    test('builds on the edits of the first revision', () => {
      expect(p.texts()).toEqual({ ...UNTOUCHED, 'a.txt': 'a\na\na\n', 'b.txt': 'b\nb\nb\n' });
    });

    test('shows the builder its own latest answer', () => {
      expect(p.prompt('a')).toContain('Wrote a as line 2.');
    });
  });

  test('runs a conflicted step with `env` again', async () => {
    const p = restore('conflicted');
    await p.resume();
    expect(p.texts()).toEqual({ 'notes.txt': 'start\nleft\nright!\n' });
  });

  test('starts a step that was killed in place afresh, on top of its partial edits', async () => {
    const p = restore('killed-in-place');
    await p.resume();
    expect(p.texts()).toEqual({ 'first.txt': 'first\n', 'notes.txt': 'start\ncut\ncut\n' });
  });

  test('in a clone that has only the run folder puts the finished work back', async () => {
    const p = restore('failed');
    p.sh(`git for-each-ref --format='delete %(refname)' refs/pancode | git update-ref --stdin
      git checkout -q . && git clean -qf && git prune`);
    p.mend();
    const { ran } = await p.resume();
    expect({ ran, texts: p.texts() }).toEqual({ ran: RUNS.failed.resumed.ran, texts: RUNS.failed.resumed.texts });
  });
});

describe('the kept work of a version 1 run', () => {
  test.each([
    ['paused-isolated', 0, { 'notes.txt': 'start\ndraft\n' }],
    ['failed', 1, { 'a.txt': 'a\n', 'c.txt': 'c\n', 'loop.txt': 'round1\nround2\n', 'notes.txt': 'start\nleft\n' }],
    ['killed-fan-out', 0, { ...UNTOUCHED, 'a.txt': 'a\n', 'b.txt': 'b\n', 'c.txt': 'c\n' }],
    ['killed-chain', 0, { 'chain.txt': 'one!\ntwo!\n', 'notes.txt': 'start\nfirst\n' }],
    ['applied', 0, { 'checked.txt': 'checked\n', 'notes.txt': 'start\nfirst\n' }],
  ])('is applied once, but for conflicts: %s', async (name, code, texts) => {
    const p = restore(name);
    const applied = await type(p, 'apply last');
    expect({ code: applied.code, texts: p.texts() }).toEqual({ code, texts });
  });

  test('is undone with the run if version 1 applied it', async () => {
    const p = restore('applied');
    await type(p, 'undo last');
    expect(p.texts()).toEqual(UNTOUCHED);
  });

  test('is undone with the run if it is applied after the upgrade', async () => {
    const p = restore('failed');
    await type(p, 'apply last fan[b]');
    await type(p, 'undo last');
    expect(p.texts()).toEqual(UNTOUCHED);
  });
});

test('undo takes out what a step of version 1 wrote in place before it was killed', async () => {
  const p = restore('killed-in-place');
  await type(p, 'undo last');
  expect(p.texts()).toEqual(UNTOUCHED);
});
