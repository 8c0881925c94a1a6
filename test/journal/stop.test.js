import { spawn } from 'node:child_process';
import { readdirSync, renameSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Journal, onStop } from '../../src/journal/journal.ts';
import { identityOf } from '../../src/process/identity.ts';
import { project, until } from '../support/project.js';
import { finish, session } from './support.js';

const waiting = () =>
  project({ 'team.yaml': { steps: [{ id: 'wait', run: 'echo $$ > "$MARK"; exec sleep 600' }] } }, { git: false });
const statuses = async (p) =>
  Object.fromEntries((await p.pancode(['runs', '--json'])).json.map(({ id, status }) => [id, status]));

async function begin(p, mark, args = ['run', 'team.yaml']) {
  const run = p.start([...args, '--json'], { env: { MARK: mark } });
  onTestFinished(() => run.child.kill());
  const script = await until(() => p.exists(mark) && Number(p.read(mark)));
  const id = await until(() => /(?:Run|Resuming) (\w+)/.exec(run.seen.stderr)?.[1]);
  return { ...run, id, script };
}

function editClaim(p, id, pattern, replacement) {
  const folder = p.path(`.pancode/runs/${id}/claims`);
  const [claim] = readdirSync(folder);
  renameSync(`${folder}/${claim}`, `${folder}/${claim.replace(pattern, replacement)}`);
}

test('stoprun ends that run and its processes, and no other', async () => {
  const p = waiting();
  const [one, two] = await Promise.all([begin(p, 'one'), begin(p, 'two')]);
  const stop = await p.pancode(['stoprun', one.id.slice(0, 6)]);
  expect(stop).toMatchObject({ code: 0, stderr: expect.stringContaining(`pancode resume ${one.id}`) });
  expect(await statuses(p)).toEqual({ [one.id]: 'stopped', [two.id]: 'running' });
  expect(await one.done).toMatchObject({ code: 130, json: { status: 'stopped' } });
  expect([one, two].map(({ script }) => identityOf(script) !== undefined)).toEqual([false, true]);
  expect(await p.pancode(['stoprun', one.id])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/not running.*stopped/),
  });
});

test('a runner that is suspended is woken, and stops in good order', async () => {
  const p = waiting();
  const run = await begin(p, 'one');
  run.child.kill('SIGSTOP');
  expect((await p.pancode(['stoprun', 'last'])).code).toBe(0);
  expect((await run.done).code).toBe(130);
});

test('of two runs in one process, only the named one stops', async () => {
  const p = project({}, { git: false });
  const [one, two] = [1, 2].map(() => {
    const journal = Journal.create({ root: p.dir, team: 'team', mask: (text) => text });
    journal.append(session());
    const unwatch = onStop(journal, () => {
      journal.append(finish('stopped'));
      journal.close();
    });
    onTestFinished(() => [unwatch(), journal.close()]);
    return journal.id;
  });
  expect((await p.pancode(['stoprun', one])).code).toBe(0);
  expect(await statuses(p)).toEqual({ [one]: 'stopped', [two]: 'running' });
});

test('a holder that never answers is signalled, and what the run left is ended', async () => {
  const p = waiting();
  const run = await begin(p, 'one');
  run.child.kill('SIGKILL');
  const deaf = spawn('sleep', ['600']);
  onTestFinished(() => deaf.kill());
  editClaim(p, run.id, /^\d+@[^@]+/, `${deaf.pid}@${encodeURIComponent(identityOf(deaf.pid))}`);
  expect((await p.pancode(['stoprun', run.id])).code).toBe(0);
  expect([deaf.pid, run.script].map(identityOf)).toEqual([undefined, undefined]);
});

test('a killed run is interrupted, its reused process id stops nothing, and of two resumes one goes', async () => {
  const p = waiting();
  const run = await begin(p, 'one');
  run.child.kill('SIGKILL');
  await until(() => !identityOf(run.child.pid));
  const bystander = spawn('sleep', ['600']);
  onTestFinished(() => bystander.kill());
  editClaim(p, run.id, /^\d+/, bystander.pid);

  expect(await statuses(p)).toEqual({ [run.id]: 'interrupted' });
  expect((await p.pancode(['stoprun', run.id])).code).toBe(2);
  expect(identityOf(bystander.pid)).toBeDefined();
  expect(readdirSync(p.path(`.pancode/runs/${run.id}`))).not.toContain('stop');

  const both = [1, 2].map(() => p.start(['resume', run.id], { env: { MARK: 'again' } }));
  for (const { child } of both) onTestFinished(() => child.kill());
  expect((await Promise.race(both.map(({ done }) => done))).stderr).toMatch(/already running/);
  await until(() => p.exists('again'));
  expect(await statuses(p)).toEqual({ [run.id]: 'running' });
  await p.pancode(['stoprun', run.id]);
  expect((await Promise.all(both.map(async ({ done }) => (await done).code))).sort()).toEqual([130, 2]);
});
