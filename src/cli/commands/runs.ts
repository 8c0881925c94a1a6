import { UserError } from '../../core/errors.ts';
import { projectRoot } from '../../core/files.ts';
import { listRuns } from '../../journal/store.ts';
import { runsData, runsText } from '../../views/lists.ts';
import { json } from '../../views/table.ts';

export default async function runs(options: { limit?: string; json?: boolean }): Promise<void> {
  const limit = options.limit === undefined ? undefined : Number(options.limit);
  if (limit !== undefined && !(Number.isInteger(limit) && limit > 0)) {
    throw new UserError(`--limit takes a whole number above 0, not "${options.limit}"`);
  }
  const all = listRuns(projectRoot(process.cwd()));
  process.stdout.write(options.json ? json(runsData(all.slice(0, limit))) : runsText(all, limit));
}
