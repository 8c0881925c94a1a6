/** A worktree is a true copy of real projects, with no `workspace` key. */
import { describe, expect, test } from 'vitest';
import { ignoredFiles, installed, json, PROJECTS, tarball } from './projects.js';
import { LEVELS } from './support.js';

const timeout = 600_000;

describe.for(Object.entries(PROJECTS))('%s', ([, fixture]) => {
  const { check, file, good, bad } = fixture;

  test('in the checkout, the check passes the good edit and fails the bad one', { timeout }, async (context) => {
    const p = await installed(fixture, context);
    p.write({ [file]: good });
    expect(() => p.sh(check)).not.toThrow();
    p.write({ [file]: bad });
    expect(() => p.sh(check)).toThrow();
  });

  test.for(LEVELS)(
    '%s, only the good edit lands, and no ignored file changes',
    { timeout },
    async ([, env], context) => {
      const team = {
        agents: { dev: { command: `cat "$TMPDIR/edit" > ${file}; echo done` } },
        steps: [{ agent: 'dev', task: 'Edit.', verify: check }],
      };
      const p = await installed({ ...fixture, files: { ...fixture.files, 'team.yaml': team } }, context);
      // This leaves the caches and the build folders of a project that is in use.
      p.sh(check);
      const original = p.read(file);
      const ignored = ignoredFiles(p);
      expect(Object.keys(ignored)).not.toEqual([]);

      p.write({ '../tmp/edit': bad });
      const broken = await p.run([], { env });
      expect(broken.json?.steps[0], broken.stderr).toMatchObject({ reason: expect.stringMatching(/^verify failed/) });
      expect(p.read(file)).toBe(original);

      p.write({ '../tmp/edit': good });
      const { code, stderr } = await p.run([], { env });
      expect(code, stderr).toBe(0);
      expect(p.read(file)).toBe(good);
      expect(p.git('status', '--short')).toBe(` M ${file}`);
      expect(ignoredFiles(p)).toEqual(ignored);
    },
  );
});

describe.for(['npm', 'pnpm'])('a package that an agent adds with %s', (tool) => {
  test.for(LEVELS)('%s, is there for its verify, for later steps and in the checkout', async ([, env], context) => {
    const uses = "node -p \"require('three') + require('extra')\"";
    const team = {
      agents: { dev: { command: `${tool} add ./vendor/extra.tgz` } },
      steps: [
        { id: 'add', agent: 'dev', task: 'Add it.', verify: uses },
        { id: 'apart', run: uses, isolate: true },
        { id: 'here', run: uses },
      ],
    };
    const files = {
      '.gitignore': 'node_modules\n',
      'package.json': json({ name: 'app', dependencies: { three: 'file:vendor/three.tgz' } }),
      'team.yaml': team,
    };
    const install = [tarball('three'), tarball('extra'), `${tool} install`].join('\n');
    const p = await installed({ files, install }, context);
    const { json: result, stderr } = await p.run([], { env });

    expect(result?.steps, stderr).toMatchObject([{ status: 'succeeded' }, { output: '6' }, { output: '6' }]);
    expect(JSON.parse(p.read('package.json')).dependencies).toHaveProperty('extra');
    expect(p.sh(uses)).toBe('6\n');
  });
});
