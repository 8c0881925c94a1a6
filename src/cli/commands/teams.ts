import { projectRoot } from '../../core/files.ts';
import type { Team } from '../../generated/team.ts';
import { shown } from '../../team/diagnostics.ts';
import { isBuiltIn, namedTeams } from '../../team/library.ts';
import { load } from '../../team/read.ts';
import { json, table } from '../../views/table.ts';
import { oneLine } from '../../views/text.ts';

export default async function teams(options: { json?: boolean }): Promise<void> {
  const list = [...namedTeams(projectRoot(process.cwd()))].map(([name, file]) => ({
    name,
    description: load<Team>(file, 'team').data.description,
    source: isBuiltIn(file) ? 'built-in' : shown(file),
  }));
  const rows = list.map(({ name, source, description = '' }) =>
    [name, source, description].map((cell) => oneLine(cell, 100)),
  );
  process.stdout.write(options.json ? json(list) : table(['TEAM', 'FROM', 'DESCRIPTION'], rows));
}
