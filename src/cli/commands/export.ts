import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf, UserError } from '../../errors.ts';
import { findRun } from '../../journal/store.ts';
import { projectRoot } from '../../project.ts';
import { printResult } from '../../report/github.ts';
import { exportRun } from '../../testing/export.ts';

export default async function exportCommand(id: string, { output }: { output?: string }): Promise<void> {
  const warn = (text: string): void => void process.stderr.write(`warning: ${text}\n`);
  const text = await exportRun(findRun(projectRoot(process.cwd()), id), output, warn);
  if (!output) return printResult(text);
  try {
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, text);
  } catch (error) {
    throw new UserError(`cannot write ${output}: ${messageOf(error)}`);
  }
}
