import { projectRoot } from '../../core/files.ts';
import { digestOf } from '../../journal/digest.ts';
import { findRun, listRuns, loadRun } from '../../journal/store.ts';
import { batchesData, batchesText, PAGE } from '../../views/lists.ts';
import { json } from '../../views/table.ts';

export default async function batches(id: string | undefined, options: { json?: boolean }): Promise<void> {
  const root = projectRoot(process.cwd());
  const data = batchesData(id === undefined ? listRuns(root) : [digestOf(loadRun(findRun(root, id)))]);
  process.stdout.write(options.json ? json(data) : batchesText(data, id === undefined ? PAGE : data.length));
}
