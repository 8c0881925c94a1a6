/** The git settings that a worktree's repository takes over from the user's. Text here is raw. */
import { join } from 'node:path';
import { stat } from './disk.ts';
import { git, records, toRaw } from './git.ts';
import type { Repo } from './types.ts';

/** A key with no value is true. */
export type Setting = [key: string, value: string | undefined];

/** These say where the user's files are, or how their own git folder is laid out. Includes are already followed. */
const NOT_TAKEN = /^(core\.(worktree|bare)|extensions\.(worktreeconfig|refstorage)|include(if\..*)?\.path)$/;

/** pancode reads a worktree's index from outside its repository, and nothing may go on there after the step. */
const FIXED: Setting[] = [
  ['core.bare', 'false'],
  ['core.splitindex', 'false'],
  ['core.fsmonitor', 'false'],
  ['index.sparse', 'false'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
];

async function readSettings({ location }: Repo): Promise<Setting[]> {
  const fields = records(await git(location, ['config', '--list', '-z', '--show-scope']));
  const inScope = (scope: RegExp): Setting[] =>
    fields.flatMap((field, at): Setting[] => {
      if (at % 2 === 0 || !scope.test(fields[at - 1] ?? '')) return [];
      const [key = '', ...lines] = field.split('\n');
      return [[key, lines.length > 0 ? lines.join('\n') : undefined]];
    });
  const global = inScope(/system|global/);
  // Settings that hang on where the repository is, or on its branch, would not be found from a worktree.
  const conditional = global.some(([key]) => key.startsWith('includeif.')) ? [...new Map(global)] : [];
  return [...conditional, ...inScope(/local|worktree/)].filter(([key]) => !NOT_TAKEN.test(key));
}

export class UserConfig {
  private last?: { state: string; settings: Promise<Setting[]> };

  constructor(private readonly repo: Repo) {}

  /** Reads them again only if the repository's own files have changed. */
  settings(): Promise<Setting[]> {
    const files = [join(this.repo.gitDir, 'config'), join(this.repo.location.gitDir, 'config.worktree')];
    const found = files.map((file) => stat(toRaw(file)));
    const state = found.map((file) => `${file?.ino} ${file?.ctimeMs} ${file?.size}`).join();
    if (this.last?.state !== state) this.last = { state, settings: readSettings(this.repo) };
    return this.last.settings;
  }
}

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

export function configText(settings: Setting[]): string {
  const lines = [...settings, ...FIXED].map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/.exec(key) ?? [];
    const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
    return `[${header}]\n\t${name}${value === undefined ? '' : ` = ${quoted(value)}`}\n`;
  });
  return lines.join('');
}
