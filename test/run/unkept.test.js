import { expect, test } from 'vitest';
import { project } from '../support/project.js';

test('the summary names what a step made that could not be kept', async () => {
  const steps = [{ id: 'make', run: 'dd if=/dev/null of=large.log bs=1 seek=60000000; mkdir ../out', isolate: true }];
  const p = project({ '.gitignore': '*.log\n', 'team.yaml': { steps } });
  const { stderr } = await p.pancode(['run', 'team.yaml']);
  expect(stderr).toContain('make: ../out, large.log did not land, and could not be kept');
});

test('a run warns when a landing cannot carry what a filter hides', async () => {
  const steps = [{ run: 'echo step > a', isolate: true }];
  const p = project({ '.gitattributes': 'a filter=strip\n', a: 'cell\nOUTPUT\n', 'team.yaml': { steps } });
  p.git('config', 'filter.strip.clean', 'sed /OUTPUT/d');
  expect((await p.pancode(['run', 'team.yaml'])).stderr).toContain('a has lost what its filter hides from git');
});
