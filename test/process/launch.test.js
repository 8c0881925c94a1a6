import { describe, expect, test } from 'vitest';
import { launchAgent } from '../../src/process/exec.ts';
import { bash, launch } from '../../src/process/spawn.ts';

describe.each([
  ['a script', launch],
  ['an agent', launchAgent],
])('%s', (_, start) => {
  const run = (options) => start({ argv: ['true'], cwd: '/', env: { PATH: process.env.PATH }, ...options });

  test('can open its streams by name', async () => {
    const exit = await run({ argv: bash('cat /dev/stdin > /dev/stdout; echo b > /dev/stderr; exit 3'), stdin: 'a\n' });
    expect(exit).toEqual({ code: 3, stdout: 'a\n', stderr: 'b\n' });
  });

  test('may leave its input unread', async () => {
    expect((await run({ stdin: (pipe) => pipe.write('x'.repeat(2 ** 20)) })).code).toBe(0);
  });

  test('has only the variables that it is given', async () => {
    const { stdout } = await run({ argv: ['env'] });
    expect(stdout.match(/^\w+/gm).sort()).toEqual(['PANCODE_TREE', 'PATH', 'PWD']);
  });

  test.each([
    ['a missing program', { argv: ['no-such-program'] }, /^no-such-program was not found$/],
    ['a missing folder', { cwd: '/no/such/folder' }, /^the folder .* does not exist$/],
    ['a huge argument', { argv: ['true', 'x'.repeat(2 ** 22)] }, /^the command is too large/],
    ['a NUL byte in a variable', { env: { A: '\0' } }, /^env A holds a NUL byte/],
    ['a NUL byte in an argument', { argv: ['true', `${'x'.repeat(999)}\0`] }, /^true could not start: .{1,300}$/],
  ])('says that it could not start with %s', async (_, options, reason) => {
    expect((await run(options)).error).toMatch(reason);
  });
});
