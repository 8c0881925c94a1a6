import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';

const WRONG = join(import.meta.dirname, 'fixtures/wrong');
const teams = readdirSync(WRONG).filter((name) => name.endsWith('.yaml'));

// To accept a change of wording: npx vitest run test/team/diagnostics --update
test.each(teams)('%s gives the diagnostics beside it', async (name) => {
  const { dir, pancode } = project({}, { git: false });
  cpSync(WRONG, dir, { recursive: true });
  const { code, stdout, stderr } = await pancode(['validate', name]);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  await expect(stderr).toMatchFileSnapshot(join(WRONG, name.replace(/yaml$/, 'txt')));
});
