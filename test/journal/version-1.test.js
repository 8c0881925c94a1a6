import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';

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
