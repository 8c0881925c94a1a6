// `npm start`: runs the built-in code-review team on a copy of a small project whose test fails.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const here = import.meta.dirname;
const cwd = mkdtempSync(join(tmpdir(), 'pancode-demo-'));
const run = (program, ...args) => spawnSync(program, args, { cwd, stdio: ['ignore', 'inherit', 'inherit'] }).status;
const heading = (text) => console.log(`\n== ${text}\n`);

cpSync(join(here, 'project'), cwd, { recursive: true });
run('git', 'init', '--quiet');
run('git', 'add', '.');

heading(`A sample project in ${cwd}. Its test fails:`);
run(process.execPath, 'check.js');

const flags = process.argv.slice(2);
const real = flags.some((flag) => /^--(model|runtime)/.test(flag));
heading('pancode run code-review "Fix the failing test"');
if (!real) {
  console.log("The agents' words and edits are scripted; all else is real. For a real model, run one of:");
  console.log('  npm start -- --runtime claude\n  npm start -- --model PROVIDER/ID\n');
  flags.push('--script', join(here, 'script.yaml'));
}
const task = 'Fix the failing test. Run it with `npm test`.';
const status = run(process.execPath, join(here, '../dist/cli.js'), 'run', 'code-review', task, ...flags);
if (status !== 0) process.exit(status ?? 1);

heading('The diff:');
run('git', '--no-pager', 'diff');
heading('The test, again:');
process.exitCode = run(process.execPath, 'check.js');
