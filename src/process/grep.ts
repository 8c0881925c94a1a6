/** Searches a repository for those who cannot wait, as masking cannot. All other git commands start in `git/`. */
import { spawnSync } from 'node:child_process';

/** The files of HEAD that hold `text`; none if git fails. The text is not an argument, which other users could see. */
export function committedFilesWith(text: string, root: string): string[] {
  const { PATH, HOME } = process.env;
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', 'grep', '-FIlz', '-f', '-', 'HEAD'], {
    cwd: root,
    env: { PATH, HOME, GIT_NO_LAZY_FETCH: '1' },
    input: text,
    encoding: 'utf8',
    timeout: 5000,
  });
  return stdout?.match(/(?<=(^|\0)HEAD:)[^\0]+/g) ?? [];
}
