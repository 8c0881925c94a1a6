import { extname, join, relative } from 'node:path';
import type { FindPartial } from '../language/check-template.ts';
import { suggest } from '../language/suggest.ts';
import { filesIn } from '../team/library.ts';
import { readText } from '../team/read.ts';
import { folderOf, include, type TeamContext } from './context.ts';

/** Finds partials in the `templates` folder beside a team, with or without their extension. Only those used are read. */
export function partialsOf(context: TeamContext): FindPartial {
  const folder = join(folderOf(context, context.place), 'templates');
  let files: string[] | undefined;
  const bare = (file: string) => file.slice(0, file.length - extname(file).length);
  return (name) => {
    files ??= filesIn(folder, /./, true).map((file) => relative(folder, file));
    const [file, other] = files.includes(name) ? [name] : files.filter((one) => bare(one) === name);
    if (!file)
      return `the \`templates\` folder beside the team has no partial \`${name}\`${suggest(name, files.map(bare))}`;
    if (other) return `\`${name}\` could be ${file} or ${other}; add the extension`;
    const { data, place } = include(context, join(folder, file), readText);
    context.plan.partials[name] = data;
    return { text: data, report: place.error.bind(place) };
  };
}
