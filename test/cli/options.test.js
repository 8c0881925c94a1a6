import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { commands } from '../../src/cli/table.ts';
import { project } from '../support/project.js';

/** The options that a command's action is given. */
function parse(name, ...args) {
  const command = new Command().exitOverride();
  const { options } = commands.find(({ usage }) => usage.split(' ')[0] === name);
  for (const option of Object.values(options)) command.addOption(option);
  return command.parse(args, { from: 'user' }).opts();
}

describe('a command is given', () => {
  test.for([
    [['run', '--mode', 'ReView'], { mode: 'review' }],
    [['run', '--runtime', 'Claude'], { runtime: 'claude' }],
    [['run', '--model', 'Own/Big'], { model: 'Own/Big' }],
    [['run', '--budget', '$5'], { budget: 5 }],
    [['run', '--budget', '0'], { budget: 0 }],
    [['run', '--concurrency=3'], { concurrency: 3 }],
    [['resume', '--budget', '2.5', '--as-is'], { budget: 2.5, asIs: true }],
    [['plan', '--format', 'MERMAID'], { format: 'mermaid' }],
    [['plan', '--json'], { json: true, format: 'json' }],
    [['plan', '--format', 'text', '--json'], { json: true, format: 'text' }],
    [['runs', '--limit', '2'], { limit: 2 }],
    [['prune'], { olderThan: 30 * 24 * 3_600_000 }],
    [['prune', '--older-than', '1h30m'], { olderThan: 5_400_000 }],
    [['prune', '--older-than', '0'], { olderThan: 0 }],
    [['worker'], { concurrency: 4 }],
  ])('for %j: %j', ([args, values]) => {
    expect(parse(...args)).toEqual(values);
  });

  test('every input, cut at its first equals sign', () => {
    expect(parse('run', '-i', 'a=b=c', '--input', 'empty=').input).toEqual([
      ['a', 'b=c'],
      ['empty', ''],
    ]);
  });

  test('each value under the key that its type has', () => {
    const options = commands.flatMap(({ options = {} }) => Object.entries(options));
    expect(options.map(([, option]) => option.attributeName())).toEqual(options.map(([key]) => key));
  });
});

test('no option takes an empty value', () => {
  for (const { usage, options = {} } of commands) {
    for (const { long, flags } of Object.values(options).filter(({ required }) => required)) {
      expect(() => parse(usage.split(' ')[0], long, ' ')).toThrow(`${flags} was given an empty value`);
    }
  }
});

describe('the command line', () => {
  const p = project({}, { git: false });

  test.for([
    [['run', 't', '--mode', 'biuld'], '"biuld" is not a mode; use plan, build, review or admin'],
    [['run', 't', '--budget', '$'], '--budget takes an amount in USD, not "$"'],
    [['run', 't', '--budget', '-1'], '--budget takes an amount in USD, not "-1"'],
    [['mcp', '--budget', 'Infinity'], '--budget takes an amount in USD, not "Infinity"'],
    [['batch', 'dev', 'Go.', '--concurrency', '1.5'], '--concurrency takes a whole number from 1, not "1.5"'],
    [['run', 't', '-i', '=x'], '--input takes NAME=VALUE, not "=x"'],
    [['run', 't', '--input-file', 'x'], '--input-file takes NAME=VALUE, not "x"'],
    [['run', 't', 'Go.', '--task-file', 'x'], 'give the task or --task-file, not both'],
    [['plan', 't', '--format', 'mermiad'], '--format cannot be `mermiad`; did you mean `mermaid`?'],
    [['runs', '--limit', '0'], '--limit takes a whole number above 0, not "0"'],
    [['prune', '--older-than', 'soon'], '--older-than: "soon" is not a duration'],
    [['resume', 'last', '--reject', '--approve'], "'--approve' cannot be used with option '--reject'"],
    [['resume', 'last', '--approve', '--revise', 'x'], "'--approve' cannot be used with option '--revise <note>'"],
    [['resume', 'last', '--reject', '--revise', 'x'], "'--reject' cannot be used with option '--revise <note>'"],
    [['schema', 'teams'], 'Allowed choices are team, config, agent, script, findings'],
  ])('refuses %j', async ([args, message]) => {
    expect(await p.pancode(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });

  test.for([['run', 't', '--mode='], ['schema', ''], ['runs', '--'], ['']])(
    'echoes no escape code in %j',
    async (args) => {
      const { stderr } = await p.pancode(args.with(-1, `${args.at(-1)}\x1b[31mred\x1b]0;title\x07`));
      expect(stderr).toContain('red');
      expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
    },
  );
});
