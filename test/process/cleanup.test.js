import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasSandbox, until } from '../support/project.js';
import { logOf, processesOf, waitFor, withTeam } from '../support/teams.js';

const SPAWN = 'sleep 300 & setsid sleep 300 & (setsid sh -c "sleep 300 &" &); echo up >> "$TMPDIR/log"';
const kinds = {
  script: (run, step) => withTeam({ steps: [{ run, ...step }] }, {}, { git: false }),
  agent: (command, step, env = { PANCODE_SANDBOX: 'off' }) =>
    withTeam({ agents: { w: { command } }, steps: [{ agent: 'w', task: 't', ...step }] }, {}, { git: false, env }),
  ...(hasSandbox && { 'sandboxed agent': (command, step) => kinds.agent(command, step, {}) }),
};

async function started(p) {
  const run = p.start(['run', 'team.yaml', '--json']);
  await until(() => logOf(p).length);
  expect(processesOf(p).length).toBeGreaterThan(2);
  return run;
}

describe.runIf(process.platform === 'linux').each(Object.entries(kinds))('nothing is left of a %s', (_, make) => {
  test('when it ends', async () => {
    const p = make(SPAWN);
    expect([(await p.run()).code, processesOf(p)]).toEqual([0, []]);
  });

  test('after a timeout, even if it ignores SIGTERM', async () => {
    const p = make(`trap '' TERM; ${SPAWN}; sleep 300`, { timeout: '300ms' });
    expect([(await p.run()).code, processesOf(p)]).toEqual([1, []]);
  });

  test.each(['SIGINT', 'SIGTERM'])('after %s, even if it then exits with 0', async (signal) => {
    const p = make(`trap 'exit 0' TERM; ${SPAWN}; wait`);
    const { child, done } = await started(p);
    child.kill(signal);
    const { code, json } = await done;
    expect([code, json.status, processesOf(p)]).toEqual([130, 'stopped', []]);
  });

  test('after SIGKILL and a resume', async () => {
    const p = make(`[ -e "$TMPDIR/again" ] && exit; ${SPAWN}; wait`);
    const { child, done } = await started(p);
    child.kill('SIGKILL');
    await done;
    writeFileSync(join(p.tmp, 'again'), '');
    expect([(await p.pancode(['resume', 'last'])).code, processesOf(p)]).toEqual([0, []]);
  });
});

test.runIf(process.platform === 'linux')('a second Ctrl-C ends the run at once', async () => {
  const p = kinds.script(`trap 'echo term >> "$TMPDIR/log"' TERM; ${SPAWN}; set +e; ${waitFor('never')}`);
  const { child, done } = await started(p);
  child.kill('SIGINT');
  await until(() => logOf(p).includes('term'));
  const again = setInterval(() => child.kill('SIGINT'), 25);
  const { code, stdout } = await done.finally(() => clearInterval(again));
  expect([code, stdout]).toEqual([130, '']);
  await until(() => processesOf(p).length === 0);
});
