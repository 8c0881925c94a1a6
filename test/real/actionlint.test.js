import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, REPO } from '../support/project.js';
import { condaProgram } from './conda.js';

const read = (file) => readFileSync(join(REPO, file), 'utf8');

test("actionlint passes the example workflow, and holds it to the action's inputs and outputs", () => {
  const workflow = read('teams.example/ci/github.yml');
  const p = project({ 'tools/pancode/action.yml': read('action.yml') });
  const lint = (text) => {
    p.write({ '.github/workflows/review.yml': text });
    return spawnSync(condaProgram('actionlint'), [], { cwd: p.dir, env: p.env, encoding: 'utf8' });
  };
  expect(lint(workflow)).toMatchObject({ status: 0, stdout: '' });
  const { stdout } = lint(workflow.replace('budget:', 'budgt:').replace('outputs.cost', 'outputs.price'));
  expect(stdout).toMatch(/input "budgt" is not defined.*property "price" is not defined/s);
});

test("actionlint passes the project's own workflow", () => {
  const p = project({ '.github/workflows/test.yml': read('.github/workflows/test.yml') });
  const linted = spawnSync(condaProgram('actionlint'), [], { cwd: p.dir, env: p.env, encoding: 'utf8' });
  expect(linted).toMatchObject({ status: 0, stdout: '' });
});
