import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { HOLD, held, log, release } from '../run/support.js';
import { REPO, until } from '../support/project.js';
import { logOf, processesOf, runFolder, waitFor, withTeam } from '../support/teams.js';
import { terminal } from '../support/terminal.js';

const plain = { git: false };

/** The states of the run's processes, which all have a mark. A parent in `vfork` cannot stop, and shows as D. */
const statesOf = (p) =>
  processesOf(p)
    .filter((pid) => readFileSync(`/proc/${pid}/environ`, 'latin1').includes('PANCODE_TREE='))
    .map((pid) => /\) (\w)/.exec(readFileSync(`/proc/${pid}/stat`, 'latin1'))[1].replace('D', 'T'));

const entriesOf = (p, type) =>
  readFileSync(join(runFolder(p), 'journal.jsonl'), 'utf8')
    .split('\n')
    .filter((line) => line.includes(`"type":"${type}"`));

const EXIT = 'echo "exit=$?"\n';

describe.runIf(process.platform === 'linux')('Ctrl-Z', () => {
  test('stops every process and every clock, in nested runs too', async () => {
    const wait = (name) => `setsid sleep 300 & ${log(name)}; ${HOLD}`;
    const limits = { timeout: '3s', budget: { time: '3s' } };
    const inner = { steps: [{ run: wait('nested'), ...limits }] };
    const batch = [
      { chain: [{ run: waitFor('held') }, { run: wait('script'), ...limits }] },
      { agent: { name: 'a', command: 'pancode run inner.yaml' }, task: 'Work.' },
    ];
    const p = withTeam({ steps: [{ batch }] }, { 'inner.yaml': inner }, plain);
    const shell = terminal(p);
    await shell.type('pancode run team.yaml\n', /Run \w+/);
    await until(() => logOf(p).length === 2);
    await shell.type('\x1a', /Stopped/);
    await until(() => statesOf(p).every((state) => state === 'T'));
    expect(statesOf(p).length).toBeGreaterThanOrEqual(5);
    await sleep(3000);
    release(p);
    expect(await shell.type(`fg; ${EXIT}`, /exit=\d/)).toContain('exit=0');
    const [{ durationMs }] = (await p.pancode(['runs', '--json'])).json.slice(-1);
    const [start, end] = ['session', 'end'].map((type) => JSON.parse(entriesOf(p, type)[0]).time);
    expect(end - start - durationMs).toBeGreaterThanOrEqual(3000);
  });

  test('leaves the terminal to the shell after `bg`, and at a question', async () => {
    const p = withTeam({ steps: [{ run: HOLD }, { approve: 'Good?' }] }, {}, plain);
    const shell = terminal(p);
    await shell.type('pancode run team.yaml\n', /approve/);
    await held(p);
    await shell.type('\x1a', /Stopped/);
    const from = shell.screen().length;
    await shell.type('bg\n', /&/);
    release(p);
    await until(() => entriesOf(p, 'step.start').length === 2);
    expect(await shell.type('sleep 0.3; jobs\n', /Running|Stopped/)).toContain('Running');
    expect(shell.screen().slice(from)).not.toContain('\x1b[2K');
    await shell.type('fg\n', /\[p\]ause\?/);
    await shell.type('\x1a', /Stopped/);
    expect(await shell.type('stty -a\n', /echoctl/)).toMatch(/ icanon .* echo /s);
    await shell.type(`fg; ${EXIT}`, /\[p\]ause\?/);
    expect(await shell.type('a\r', /exit=\d/)).toContain('exit=0');
  });

  test('reaches the jobs of a program that uses the library', async () => {
    const program = `import { loadTeam } from ${JSON.stringify(join(REPO, 'dist/index.mjs'))};
      await (await loadTeam('team.yaml')).run();
      console.log('listeners=' + process.listenerCount('SIGTSTP'));`;
    const p = withTeam({ steps: [{ run: HOLD }] }, { 'main.mjs': program }, plain);
    const shell = terminal(p);
    await shell.type('node main.mjs\n', /main/);
    await held(p);
    await shell.type('\x1a', /Stopped/);
    await until(() => statesOf(p).every((state) => state === 'T'));
    release(p);
    expect(await shell.type('fg\n', /listeners=\d/)).toContain('listeners=0');
  });
});

describe.runIf(process.platform === 'linux')('when the terminal closes', () => {
  test.each([
    ['a run is stopped', 'pancode run team.yaml\n', '', 'stopped'],
    ['a suspended run is stopped', 'pancode run team.yaml\n', '\x1a', 'stopped'],
    ['a run that has no use for it goes on', 'echo | pancode run team.yaml 2>&1 | cat\n', '', 'succeeded'],
    ['a run under nohup goes on', 'nohup pancode run team.yaml\n', '', 'succeeded'],
  ])('%s', async (_, command, key, status) => {
    const p = withTeam({ steps: [{ run: HOLD }] }, {}, plain);
    const shell = terminal(p);
    await shell.type(command, /team/);
    await held(p);
    if (key) await shell.type(key, /Stopped/);
    shell.child.kill('SIGKILL');
    // The shell passes the hang-up on to its jobs before it ends.
    await until(() => !processesOf(p).includes(logOf(p, 'shell')[0]));
    if (status === 'succeeded') release(p);
    await until(() => processesOf(p).length === 0);
    expect(entriesOf(p, 'end').map((line) => JSON.parse(line).status)).toEqual([status]);
  });
});
