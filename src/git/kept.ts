import { simpleGit } from 'simple-git';
import { git, toRaw } from './git.ts';
import type { Change, Checkout } from './types.ts';

/** Work under a ref that `Repo.keep` made. */
export interface Kept {
  ref: string;
  run: string;
  name: string;
  /** In whole seconds. */
  time: number;
}

/** simple-git refuses many settings that users have, such as an editor, and these queries need none. */
const query = ({ root, repo }: Checkout) =>
  simpleGit({ baseDir: root, allowEnvironment: ['PATH', 'GIT_DIR'] }).env({
    PATH: process.env.PATH,
    GIT_DIR: repo.gitDir,
  });

/** The kept work of every run. */
export async function listKept(checkout: Checkout): Promise<Kept[]> {
  const format = '--format=%(refname) %(committerdate:unix) %(subject)';
  const listed = await query(checkout).raw(['for-each-ref', format, 'refs/pancode/']);
  const found = listed.matchAll(/^(refs\/pancode\/([^/\s]+)\/\S+) (\d+) (.*)$/gm);
  return [...found].map(([, ref = '', run = '', time, name = '']) => ({ ref, run, name, time: Number(time) }));
}

export async function changeAt(checkout: Checkout, ref: string): Promise<Change> {
  const [base = '', tree = ''] = (await query(checkout).revparse([`${ref}^^{tree}`, `${ref}^{tree}`])).split('\n');
  return { base, tree };
}

export async function dropKept({ repo }: Checkout, kept: Kept[]): Promise<void> {
  const input = toRaw(kept.map(({ ref }) => `delete ${ref}\n`).join(''));
  if (input) await git(repo.location, ['update-ref', '--stdin'], { input });
}
