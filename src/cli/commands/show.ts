import { findRun, loadRun } from '../../journal/store.ts';
import { projectRoot } from '../../project.ts';
import { showData, showText } from '../../report/show.ts';
import { json } from '../../report/table.ts';

export default async function show(id: string, options: { json?: boolean }): Promise<void> {
  const state = loadRun(findRun(projectRoot(process.cwd()), id));
  for (const piece of options.json ? [json(showData(state))] : showText(state, process.stdout)) {
    // Waits for a slow reader, so that the pieces do not pile up.
    if (await new Promise((done) => process.stdout.write(piece, done))) return;
  }
}
