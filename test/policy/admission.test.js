import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasSandbox } from '../support/project.js';
import { withTeam } from '../support/teams.js';

describe('plan', () => {
  const steps = [{ id: 'the-step', agent: { command: 'cat' }, task: 'Work.' }];
  const outside = { task: 'Read ../home/notes.txt', steps: [{ id: 'the-step', agent: { command: 'cat' } }] };
  function start(team) {
    const p = withTeam({ steps, ...team }, {}, { git: false });
    writeFileSync(join(p.home, 'notes.txt'), '');
    return p;
  }

  test.each([
    ['`mode: admin` without the flag', 3, '--mode admin', { team: { mode: 'admin' } }],
    ['a writer in review mode', 3, 'review mode', { flags: ['--mode', 'review'] }],
    ["a team's task that names a file outside", 3, 'notes.txt', { team: outside }],
    ['the depth of a nested run', 3, 'depth 1', { env: { PANCODE_DEPTH: '1', PANCODE_MAX_DEPTH: '1' } }],
    ['the mode of a nested run', 3, 'review mode', { env: { PANCODE_DEPTH: '1', PANCODE_MODE: 'review' } }],
    ['`isolate` outside git', 2, 'needs a git repository', { team: { isolate: true } }],
  ])('prints the plan, and ends as run does for %s', async (_, code, why, { team, flags = [], env }) => {
    const p = start(team);
    const ending = { code, stderr: expect.stringContaining(why) };
    expect(await p.pancode(['run', 'team.yaml', ...flags], { env })).toMatchObject(ending);
    expect(await p.pancode(['plan', 'team.yaml', ...flags], { env })).toMatchObject({
      ...ending,
      stdout: expect.stringContaining('the-step'),
    });
  });

  test.each([
    ['`mode: plan`', { mode: 'plan' }, []],
    ['`mode: admin` with the flag', { mode: 'admin' }, ['--mode', 'admin']],
  ])('has nothing against %s', async (_, team, flags) => {
    expect(await start(team).pancode(['plan', 'team.yaml', ...flags])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('the-step'),
      stderr: '',
    });
  });
});

describe('what was cached in admin mode does not land in a build run', () => {
  const protectedEdit = { command: 'echo x > .pancode/planted' };

  test.each([
    ['an isolated edit to a protected path', '.pancode/planted', { agent: protectedEdit, isolate: true }],
    // With no sandbox, nothing keeps the agent from making this edit anew.
    ...(hasSandbox ? [['an edit in place to a protected path', '.pancode/planted', { agent: protectedEdit }]] : []),
    ['an edit out of scope', 'stray', { agent: { command: 'echo x > stray', scope: ['src/**'] } }],
  ])('%s', async (_, file, step) => {
    const p = withTeam({ steps: [{ ...step, task: 'Work.', cache: true }] }, { '.pancode/notes': '' });
    expect([(await p.run(['--mode', 'admin'])).code, p.exists(file)]).toEqual([0, true]);
    p.sh(`rm ${file}`);
    expect([(await p.run()).code, p.exists(file)]).toEqual([1, false]);
  });
});
