import { Roster } from '../../plan/agents.ts';
import { startPlanning } from '../../plan/index.ts';
import { InvalidTeam, shown } from '../../team/diagnostics.ts';
import { Place, Source } from '../../team/place.ts';
import { json, table } from '../../views/table.ts';
import { oneLine, plain } from '../../views/text.ts';

export default async function agents(options: { json?: boolean }): Promise<void> {
  const { planning, outside } = startPlanning({ cwd: process.cwd() });
  const place = new Place(new Source('agents'));
  const roster = new Roster(planning, outside.settings, { data: {}, place });
  const list = roster.names.map((name) => {
    const { description, readonly, runtime, model, tools, instructions } = roster.get(name, place);
    const layers = roster.layers(name);
    const source = layers[0]?.origin === 'built-in' ? 'built-in' : shown(layers[0]?.place.source.file ?? '');
    const valid = layers.every((layer) => !layer.place.source.problems.length);
    return { name, description, source, valid, readonly, runtime, model, tools, instructions };
  });

  const rows = list.map(({ name, valid, readonly, source, description = '' }) => [
    oneLine(name),
    !valid ? 'invalid' : readonly ? 'read-only' : 'writes',
    oneLine(source),
    oneLine(description, 70),
  ]);
  process.stdout.write(options.json ? json(list) : table(['AGENT', 'ACCESS', 'FROM', 'DESCRIPTION'], rows));
  const problems = [...planning.sources].flatMap((source) => source.problems);
  if (problems.length) process.stderr.write(`${plain(new InvalidTeam(problems).message)}\n`);
}
