import { listRuns } from '../../journal/store.ts';
import { projectRoot } from '../../project.ts';
import { metricsData, metricsText } from '../../report/lists.ts';
import { json } from '../../report/table.ts';

export default async function metrics(options: { json?: boolean }): Promise<void> {
  const data = metricsData(listRuns(projectRoot(process.cwd())));
  process.stdout.write(options.json ? json(data) : metricsText(data));
}
