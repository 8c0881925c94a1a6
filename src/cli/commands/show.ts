import { projectRoot } from '../../core/files.ts';
import { findRun, loadRun } from '../../journal/store.ts';
import { showData, showText } from '../../views/show.ts';
import { json } from '../../views/table.ts';

export default async function show(id: string, options: { json?: boolean }): Promise<void> {
  const state = loadRun(findRun(projectRoot(process.cwd()), id));
  for (const piece of options.json ? [json(showData(state))] : showText(state, process.stdout)) {
    // Waits for a slow reader, so that the pieces do not pile up.
    if (await new Promise((done) => process.stdout.write(piece, done))) return;
  }
}
