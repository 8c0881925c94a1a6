import { UserError } from '../../core/errors.ts';
import { planTeam } from '../../plan/index.ts';
import { checkAgents } from '../../runtimes/fields.ts';
import { type Diagnostic, InvalidTeam, shown } from '../../team/diagnostics.ts';
import { json } from '../../views/table.ts';
import { plain } from '../../views/text.ts';

function mistakesIn(file: string): Diagnostic[] {
  try {
    checkAgents(planTeam(file, { cwd: process.cwd() }));
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return error instanceof InvalidTeam ? error.diagnostics : [{ file, line: 0, column: 0, message: error.message }];
  }
}

export default async function validate(files: string[], options: { json?: boolean }): Promise<number> {
  // `validate teams/*.yaml` also finds the tests that sit beside the teams.
  const teams = files.length > 1 ? files.filter((file) => !/\.test\.ya?ml$/.test(file)) : files;
  const results = (teams.length ? teams : files).map((file) => ({ file, diagnostics: mistakesIn(file) }));
  const all = results.flatMap(({ diagnostics }) => diagnostics);
  if (options.json) {
    const relative = (list: Diagnostic[]) => list.map((one) => ({ ...one, file: shown(one.file) }));
    process.stdout.write(
      json(
        results.map(({ file, diagnostics }) => ({
          file,
          valid: !diagnostics.length,
          diagnostics: relative(diagnostics),
        })),
      ),
    );
  } else {
    for (const { file, diagnostics } of results) if (!diagnostics.length) process.stdout.write(`${plain(file)}: ok\n`);
    if (all.length) process.stderr.write(`${plain(new InvalidTeam(all).message)}\n`);
  }
  if (!all.length) return 0;
  (await import('../../views/github.ts')).annotate(all);
  return 2;
}
