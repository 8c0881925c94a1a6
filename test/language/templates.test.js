import fc from 'fast-check';
import { expect, test } from 'vitest';
import { evaluate } from '../../src/language/expression.ts';
import { quote } from '../../src/language/handlebars.ts';
import { render, renderEnv } from '../../src/language/template.ts';

const HOSTILE = '$(touch x) $& "\'<b> {{task}} ${HOME}\n  two';
const output = { count: 1, ratio: 0.5, list: [{ file: 'a' }, { file: 'b' }] };
const vars = {
  task: HOSTILE,
  inputs: { 'max-size': 2, n: 3 },
  steps: (id) => (id === 'run-tests' ? { output, ok: true, skipped: false } : undefined),
  last: () => undefined,
  index: 0,
};

test.each([
  ['{{task}}|{{{task}}}', `${HOSTILE}|${HOSTILE}`],
  ['{{inputs.max-size}}{{inputs.n}}{{index}}', '230'],
  ['{{steps.run-tests.output.list}}', '[{"file":"a"},{"file":"b"}]'],
  ['[{{steps.other.output}}{{last.x.output.deep}}{{previous.diff}}] {{steps.other.skipped}}', '[] true'],
  ['{{#each steps.run-tests.output.list}}\n{{@index}}{{file}}{{inputs.n}}\n{{/each}}\n', '0a3\n1b3\n'],
  ['{{#if (and (eq inputs.n 3) (not steps.other.ok))}}yes{{else}}no{{/if}}', 'yes'],
  ['  {{> part}}\n', `  ${HOSTILE}`],
  ['\\{{task}} {{task.constructor}}', '{{task}} '],
])('%j renders', (template, text) => {
  expect(render(template, vars, { part: '{{task}}' })).toBe(text);
});

test('${NAME} is expanded only in what the author wrote, and its value is no template', () => {
  const env = { HOME: '{{task}}$&' };
  expect(renderEnv('${HOME}:${UNSET}:$HOME', vars, {}, env)).toBe('{{task}}$&::$HOME');
  expect(renderEnv('${HOME} {{task}} {{> p}}', vars, { p: '${HOME}' }, env)).toBe(`{{task}}$& ${HOSTILE} {{task}}$&`);
  expect(render('${HOME} {{index}}', vars)).toBe('${HOME} 0');
});

test('any text can be quoted into a template', () => {
  const text = fc.array(fc.constantFrom(...'{}\\"%~#!> \nab')).map((marks) => marks.join(''));
  fc.assert(
    fc.property(text, (one) => render(`${quote(one)}{{index}}`, vars) === `${one}0`),
    { seed: 4, numRuns: 200 },
  );
});

test.each([
  ['steps.run-tests.output.count == 1', true],
  ['steps["run-tests"].output.count + 1', 2],
  ['steps.run-tests.output.count + steps.run-tests.output.ratio', 1.5],
  ['inputs.max-size * 1.5 == 3.0 && inputs.n-1 == 2', true],
  ['steps.run-tests.output.list[index].file', 'a'],
  [
    'steps.run-tests.output.list.map(x, {"f": x.file, "n": 1})',
    [
      { f: 'a', n: 1 },
      { f: 'b', n: 1 },
    ],
  ],
  ['has(steps.run-tests.output.other) || steps.other.ok || last.other.output != ""', false],
  ['"steps.run-tests" + string(inputs.n)', 'steps.run-tests3'],
])('%s', (expression, value) => {
  expect(evaluate(expression, vars)).toEqual(value);
});

test('an expression that cannot be evaluated says which, and why', () => {
  expect(() => evaluate('steps.run-tests.output.no', vars)).toThrow(
    'cannot evaluate `steps.run-tests.output.no`: No such key: no',
  );
});
