import { join, relative } from 'node:path';
import { projectRoot } from '../../core/files.ts';
import { findRun, loadRun } from '../../journal/store.ts';
import { html } from '../../views/html.ts';
import { save } from '../save.ts';

export default async function report(id: string, { output }: { output?: string }): Promise<void> {
  const dir = findRun(projectRoot(process.cwd()), id);
  const page = html(loadRun(dir));
  if (output === '-') {
    process.stdout.write(page);
    return;
  }
  // In the run's folder git ignores it, and it is no change to the workspace.
  const file = output ?? relative('.', join(dir, 'report.html'));
  save(file, page);
  process.stdout.write(`${file}\n`);
}
