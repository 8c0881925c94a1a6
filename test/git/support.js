import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, onTestFinished, vi } from 'vitest';
import { openCheckout } from '../../src/git/index.ts';

export const lines = (count) => Array.from({ length: count }, (_, at) => `line ${at + 1}\n`).join('');

/** Runs a script in a checkout, as a step would. */
export const sh = (p, { cwd }, script) =>
  execFileSync('bash', ['-ec', script], { cwd, env: p.env, encoding: 'utf8', stdio: 'pipe' });

/** Opens a project's checkout in this process, with the project's environment. */
export async function open(p, { cwd = '.', run = 'test', ...settings } = {}) {
  for (const [name, value] of Object.entries(p.env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const setup = async (script, cwd) => sh(p, { cwd }, script);
  return openCheckout(p.path(cwd), { run, settings: { link: [], copy: [], writable: [], ...settings }, setup });
}

/** The change that a script makes in a worktree. */
export async function work(p, checkout, script) {
  const worktree = await checkout.fork();
  sh(p, worktree, script);
  const change = (await worktree.capture()).change;
  await worktree.release();
  return change;
}

export const land = (checkout, change, more) => checkout.land({ change, record() {}, ...more });

export const keptRefs = (p) => p.git('for-each-ref', '--format=%(refname)', 'refs/pancode').split('\n').filter(Boolean);

/** All that git holds for the user, but for the files. */
export const gitState = (p) =>
  p.sh('cksum .git/index .git/HEAD; git for-each-ref refs/heads refs/tags refs/stash; git stash list; git reflog');

export function expectNoWorktrees(p) {
  const notes = p.exists('.git/pancode') ? readdirSync(p.path('.git/pancode')) : [];
  expect(notes.filter((name) => name.startsWith('pancode-'))).toEqual([]);
  expect(readdirSync(p.tmp).filter((name) => name.startsWith('pancode-'))).toEqual([]);
}

/** A team that gives each script to an isolated `command` agent, all at once. */
export function team(scripts, step = {}, rest = {}) {
  const agents = Object.fromEntries(scripts.map((script, at) => [`w${at}`, { command: `${script}; echo done` }]));
  const steps = scripts.map((_, at) => ({
    id: `s${at}`,
    agent: `w${at}`,
    task: 'Edit.',
    needs: [],
    isolate: true,
    ...step,
  }));
  return { agents, steps, ...rest };
}

export const waitFor = (file) => `until [ -e "$TMPDIR/${file}" ] || [ ! -d "$TMPDIR" ]; do sleep 0.05; done`;

/** A script that waits until `count` such scripts have begun, and so have each been given their workspace. */
export const meet = (name, count) =>
  `touch "$TMPDIR/met-${name}"; set -- "$TMPDIR"/met-*; [ $# -lt ${count} ] || touch "$TMPDIR/met"; ${waitFor('met')}`;
