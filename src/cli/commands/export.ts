import { projectRoot } from '../../core/files.ts';
import { findRun } from '../../journal/store.ts';
import { exportRun } from '../../testing/export.ts';
import { printResult } from '../../views/github.ts';
import { save } from '../save.ts';

export default async function exportCommand(id: string, { output }: { output?: string }): Promise<void> {
  const warn = (text: string): void => void process.stderr.write(`warning: ${text}\n`);
  const file = output === '-' ? undefined : output;
  const text = await exportRun(findRun(projectRoot(process.cwd()), id), file, warn);
  return file ? save(file, text) : printResult(text);
}
