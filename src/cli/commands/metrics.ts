import { projectRoot } from '../../core/files.ts';
import { listRuns } from '../../journal/store.ts';
import { metricsData, metricsText } from '../../views/lists.ts';
import { json } from '../../views/table.ts';

export default async function metrics(options: { json?: boolean }): Promise<void> {
  const data = metricsData(listRuns(projectRoot(process.cwd())));
  process.stdout.write(options.json ? json(data) : metricsText(data));
}
