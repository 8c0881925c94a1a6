import { messageOf } from '../../core/errors.ts';
import { PROVIDERS } from '../../models/providers.ts';
import type { Agent } from '../../plan/types.ts';
import { withoutSecrets } from '../../policy/secrets.ts';
import { hasSandbox } from '../../process/sandbox.ts';
import { launch } from '../../process/spawn.ts';
import { CLIS, chooseRuntime, findProgram, installCommand } from '../../runtimes/choose.ts';
import { exitReason } from '../../runtimes/command.ts';
import { json, table } from '../../views/table.ts';
import { oneLine } from '../../views/text.ts';

interface Check {
  name: string;
  ok: boolean;
  detail: string;
  fix?: string;
}

const { env } = process;
const check = (name: string, ok: boolean, detail: string, fix: string): Check =>
  ok ? { name, ok, detail } : { name, ok, detail, fix };

async function program(name: string, fix: string, enough = (_version: string) => true): Promise<Check> {
  const path = findProgram(name, env);
  if (!path) return check(name, false, 'not installed', fix);
  const signal = AbortSignal.timeout(20_000);
  const exit = await launch({ argv: [path, '--version'], cwd: process.cwd(), env: withoutSecrets(env), signal });
  if (exit.code !== 0) return check(name, false, exitReason(path, exit), fix);
  const version = /\d+(\.\d+)+/.exec(exit.stdout)?.[0] ?? 'version unknown';
  return check(name, enough(version), version, fix);
}

function sandbox(): Check {
  if (hasSandbox(env)) return { name: 'sandbox', ok: true, detail: 'bubblewrap' };
  const none = (why: string, fix: string): Check => check('sandbox', false, `none: ${why}`, fix);
  if (env.PANCODE_SANDBOX === 'off') return none('it is turned off', 'unset PANCODE_SANDBOX');
  if (process.platform !== 'linux') return none('bubblewrap needs Linux', 'run in a Linux machine or container');
  if (!findProgram('bwrap', env)) return none('bubblewrap is not installed', 'install the bubblewrap package');
  return none('bubblewrap cannot start', 'allow user namespaces on this machine or container');
}

const keys = (): Check[] =>
  Object.entries(PROVIDERS)
    .filter(([, { keyVariables }]) => keyVariables.length > 0)
    .map(([name, { keyVariables }]) => {
      const set = keyVariables.find((variable) => env[variable]);
      return check(name, set !== undefined, set ? `${set} is set` : 'no key', `set ${keyVariables[0]}`);
    });

function choice(): Check {
  const unset: Agent = { name: 'dev', readonly: false, mcp: {}, maxTurns: 1, env: {}, written: {} };
  try {
    const { runtime, model } = chooseRuntime(unset, {}, env).agent;
    return { name: 'runtime', ok: true, detail: `${runtime}${model ? ` (${model})` : ''}, for agents that set none` };
  } catch (error) {
    const detail = messageOf(error).split(/: |\. /)[1] ?? '';
    return check('runtime', false, detail, 'install one CLI or set one key above, or use --model ollama/MODEL');
  }
}

/** The command fails only for what every run of an agent needs: git and one runtime. */
export default async function doctor(options: { json?: boolean }): Promise<number> {
  const recent = (version: string): boolean => version.localeCompare('2.38', 'en', { numeric: true }) >= 0;
  const [git, ...clis] = await Promise.all([
    program('git', 'install git 2.38 or newer', recent),
    ...CLIS.map((name) => program(name, installCommand(name))),
  ]);
  const runtime = choice();
  const checks = [git, sandbox(), ...clis, ...keys(), runtime];
  const ok = git.ok && runtime.ok;
  const rows = checks.map(({ name, ok, detail, fix = '' }) => [ok ? '✓' : '-', name, oneLine(detail), fix]);
  process.stdout.write(options.json ? json({ ok, checks }) : table(['', 'CHECK', 'FOUND', 'TO GET IT'], rows));
  return ok ? 0 : 1;
}
