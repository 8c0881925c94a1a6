import { UserError } from '../core/errors.ts';
import { exec } from '../process/exec.ts';
import { gitEnv, records, terminated } from './git.ts';

/** Those of `files` that git ignores. */
export async function ignoredAmong(files: string[], cwd: string): Promise<Set<string>> {
  const env = { ...gitEnv(), GIT_LITERAL_PATHSPECS: undefined };
  const ask = async (args: string[], input?: string[]): Promise<string[]> => {
    const options = { cwd, env, input: input && Buffer.from(terminated(input)) };
    const { code, stdout, stderr } = await exec('git', ['-c', 'core.fsmonitor=false', ...args], options);
    if (code !== 0 && code !== 1) throw new UserError(`git ${args[0]} failed in ${cwd}: ${stderr.trim()}`);
    return records(stdout.toString());
  };
  // With the index, `check-ignore` refuses a path in a submodule; without it, it takes a tracked file for ignored.
  const matched = new Set(
    await ask(
      ['check-ignore', '--no-index', '-z', '--stdin'],
      files.map((file) => `./${file}`),
    ),
  );
  const tracked = new Set(
    matched.size ? await ask(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']) : [],
  );
  return new Set(files.filter((file) => matched.has(`./${file}`) && !tracked.has(file)));
}
