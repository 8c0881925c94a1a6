// npm runs this after `npm ci`, before `npm pack`, and on an install from git.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// A global install from git leaves out the tools that the build needs.
if (!existsSync('node_modules/esbuild')) {
  const flags = ['--global=false', '--prefix=.', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  execFileSync('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
}
await import('./build.mjs');
