import { spawn } from 'node:child_process';
import { expect, onTestFinished } from 'vitest';
import { until } from './project.js';

/** An interactive shell on a terminal of its own. */
export function terminal(p) {
  const env = { ...p.env, TERM: 'xterm', SHELL: '/bin/sh' };
  const shell = 'stty cols 100 rows 30; echo $$ > "$TMPDIR/shell"; exec bash --norc +o history -i';
  const child = spawn('script', ['-qc', shell, '/dev/null'], { cwd: p.dir, env });
  onTestFinished(() => child.kill('SIGKILL'));
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  return {
    child,
    screen: () => screen,
    /** Types, and waits until the screen shows `pattern` anew. */
    async type(keys, pattern) {
      const from = screen.length;
      child.stdin.write(keys);
      await until(() => pattern.test(screen.slice(from))).catch(() => expect(screen.slice(from)).toMatch(pattern));
      return screen.slice(from);
    },
  };
}
