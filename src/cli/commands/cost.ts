import { projectRoot } from '../../core/files.ts';
import { digestOf } from '../../journal/digest.ts';
import { findRun, listRuns, loadRun } from '../../journal/store.ts';
import { costData, costText } from '../../views/lists.ts';
import { json } from '../../views/table.ts';

export default async function cost(id: string | undefined, options: { json?: boolean }): Promise<void> {
  const root = projectRoot(process.cwd());
  const run = id === undefined ? undefined : loadRun(findRun(root, id));
  const data = run ? costData([digestOf(run)], run.byStep) : costData(listRuns(root));
  process.stdout.write(options.json ? json(data) : costText(data));
}
