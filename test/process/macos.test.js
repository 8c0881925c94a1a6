import { execFileSync } from 'node:child_process';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { HOLD, held, release } from '../run/support.js';
import { asOnMac } from '../support/macos.js';
import { REPO, until } from '../support/project.js';
import { logOf, processesOf, waitFor, withTeam } from '../support/teams.js';

const onMac = (...steps) => asOnMac(withTeam({ steps }, {}, { git: false }));
const DETACHED = 'setsid bash -c "sleep 300; true" > /dev/null 2>&1 &';

describe.runIf(process.platform === 'linux')('with the `ps` of macOS', () => {
  test('a script costs one call', async () => {
    const p = onMac({ run: 'true' });
    expect((await p.run()).code).toBe(0);
    expect(logOf(p, 'ps')).toHaveLength(1);
  });

  test('a detached shell is ended when its step is stopped', async () => {
    const p = onMac({ run: `${DETACHED} ${HOLD}` });
    const { child, done } = p.start(['run', 'team.yaml']);
    await held(p);
    child.kill('SIGINT');
    expect((await done).code).toBe(130);
    expect(processesOf(p)).toEqual([]);
  });

  test('a detached shell is ended after its parent, if it was seen before', async () => {
    const p = onMac({ run: `${DETACHED} ${HOLD}` });
    const done = p.run();
    await held(p);
    const calls = logOf(p, 'ps').length;
    await until(() => logOf(p, 'ps').length > calls + 1);
    release(p);
    expect((await done).code).toBe(0);
    expect(processesOf(p)).toEqual([]);
  });

  test('a resume ends the shells around a program whose mark shows', async () => {
    const node = `node -e 'fs.writeFileSync(process.env.TMPDIR + "/held", ""); setInterval(() => {}, 1000)'`;
    const p = onMac({ run: `[ -e "$TMPDIR/released" ] && exit; ${DETACHED} ${node} & ${waitFor('never')}` });
    const { child, done } = p.start(['run', 'team.yaml']);
    await held(p);
    child.kill('SIGKILL');
    await done;
    release(p);
    expect((await p.pancode(['resume', 'last'])).code).toBe(0);
    expect(processesOf(p)).toEqual([]);
  });

  test('a process is known to have ended after the host name has changed', () => {
    const p = onMac({ run: 'true' });
    const entryPoints = [`${REPO}/src/process/identity.ts`];
    buildSync({ entryPoints, bundle: true, platform: 'node', outfile: p.path('identity.cjs') });
    const ask = (HOST, call) =>
      execFileSync('node', ['-p', `require('./identity.cjs').${call}`], { cwd: p.dir, env: { ...p.env, HOST } });
    const name = String(ask('home.local', 'processName()')).trim();
    expect(String(ask('office.example', `fateOf('${name}')`))).toBe('ended\n');
  });
});
