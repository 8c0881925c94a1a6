import { projectRoot } from '../../core/files.ts';
import { holderOf } from '../../journal/lock.ts';
import { stopRun } from '../../journal/stop.ts';
import { findRun, loadRun } from '../../journal/store.ts';

/** Jobs on workers outlive a runner that was killed. */
async function stopOrphans(dir: string): Promise<string | undefined> {
  if (holderOf(dir)) return undefined;
  const state = loadRun(dir);
  const { id, status, session, source } = state;
  const flags = session?.flags ?? source?.flags;
  if (status !== 'interrupted' || !flags?.temporal) return undefined;
  await (await import('../../temporal/executor.ts')).cancelJobs(state, flags);
  return `Cancelled what run ${id} had left on its workers. To go on with it: pancode resume ${id}`;
}

export default async function stoprun(id: string): Promise<void> {
  const dir = findRun(projectRoot(process.cwd()), id);
  process.stderr.write(`${(await stopOrphans(dir)) ?? (await stopRun(dir))}\n`);
}
