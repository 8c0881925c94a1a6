import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { modelServer } from './model-server.js';
import { project } from './project.js';

/** A project whose `team.yaml` is `team`. */
export const withTeam = (team, files = {}, options = {}) => project({ 'team.yaml': team, ...files }, options);

/** As `withTeam`, with every agent on a scripted model that costs $1 and $10 for a million tokens in and out. */
export async function withModel(team, handler, files = {}, options = {}) {
  const server = await modelServer(handler);
  onTestFinished(() => server.close());
  const providers = { mock: { baseUrl: `${server.url}/v1`, price: { input: 1, output: 10 } } };
  const config = { providers, defaults: { model: 'mock/m' } };
  return Object.assign(withTeam(team, { '.pancode/config.yaml': config, ...files }, options), { server });
}

/** The steps of a `--json` result, by path. */
export const stepsOf = ({ json }) => Object.fromEntries(json.steps.map((step) => [step.path, step]));

/** The lines that steps have appended to `$TMPDIR/name`. */
export function logOf(p, name = 'log') {
  const file = join(p.tmp, name);
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

/** Shell that waits until `$TMPDIR/name` exists. */
export const waitFor = (name) => `until [ -e "$TMPDIR/${name}" ]; do sleep 0.02; done`;

/** The ids of the live processes that have this project's HOME. */
export function processesOf(p) {
  if (!existsSync('/proc')) {
    // macOS does not show the environment of Apple's own programs, so those are missed.
    const table = execFileSync('ps', ['-axEww', '-o', 'pid=,command='], { encoding: 'latin1', maxBuffer: 2 ** 28 });
    return table
      .split('\n')
      .flatMap((line) => (`${line} `.includes(` HOME=${p.home} `) ? line.trim().split(' ')[0] : []));
  }
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'latin1').includes(`HOME=${p.home}\0`);
    } catch {
      return false;
    }
  });
}

export const runFolder = (p, id) =>
  p.path(`.pancode/runs/${id ?? readdirSync(p.path('.pancode/runs')).find((name) => name[0] !== '.')}`);
