import { stopRun } from '../../journal/stop.ts';
import { findRun } from '../../journal/store.ts';
import { projectRoot } from '../../project.ts';

export default async function stoprun(id: string): Promise<void> {
  process.stderr.write(`${await stopRun(findRun(projectRoot(process.cwd()), id))}\n`);
}
