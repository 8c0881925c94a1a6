import { readFileSync } from 'node:fs';
import { packagePath } from '../package.ts';
import { fill } from './handlebars.ts';

const sources = new Map<string, string>();

/** Renders templates/prompts/NAME.hbs, less the file's last newline. Values are never escaped or trimmed. */
export function prompt(name: string, data: object = {}): string {
  const source = sources.get(name) ?? readFileSync(packagePath('templates/prompts', `${name}.hbs`), 'utf8');
  sources.set(name, source);
  const template = source.replace(/\n$/, '');
  return template.includes('{{') ? fill(template, data) : template;
}
