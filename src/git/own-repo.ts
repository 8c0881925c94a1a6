/**
 * The repository in a worktree's `.git`. It is for the step alone: it borrows objects and starts with copies of all
 * else, so nothing done to it reaches the user's. Pancode writes its files directly, which takes a tenth of the time
 * that git would, and never runs git with its settings.
 */
import { createHash } from 'node:crypto';
import { appendFileSync, copyFileSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { statOf } from '../core/files.ts';
import { children, filesIn, ifReadable, namesIn, remove, stat } from './disk.ts';
import { copyIndex } from './files.ts';
import { bytes, toRaw } from './git.ts';
import type { Refs } from './refs.ts';
import { linkText, type Repointer } from './repoint.ts';
import type { Repo } from './types.ts';
import { configText, type Setting } from './user-config.ts';

/** In a writer's worktree, the commit of what was not committed when it began. */
const UNCOMMITTED = 'refs/pancode/uncommitted';

const COPIED = ['hooks', 'shallow', 'git-crypt', 'info/attributes', 'info/grafts'];
const COPIED_PER_CHECKOUT = ['git-crypt', 'info/sparse-checkout'];

/** What holds a step's commits, branches and stash. */
const HISTORY = ['objects', 'refs', 'logs', 'packed-refs', 'lfs'];

export interface RepoContent {
  head: string;
  refs: Refs;
  /** The object folders that it borrows from. */
  alternates: string[];
  settings: Setting[];
  /** Raw paths that git is to ignore, besides those that the user's does. */
  excluded: string[];
  repointer: Repointer;
}

/** Copies a few small files. `from` may be a link, as `hooks` often is. Paths are raw. */
function copyTree(from: string, to: string, repointer: Repointer): void {
  const text = linkText(from);
  const found = stat(from);
  if (!found || stat(to)) return;
  if (text) symlinkSync(bytes(repointer.target(text)), bytes(to));
  else if (found.isFile()) copyFileSync(bytes(from), bytes(to));
  else if (found.isDirectory()) {
    mkdirSync(bytes(to));
    const used = children(from).filter(({ name }) => !name.endsWith('.sample'));
    for (const { name } of used) copyTree(`${from}/${name}`, `${to}/${name}`, repointer);
  }
}

const pattern = (path: string): string => `/${path.replace(/[\\*?[ ]/g, '\\$&').replaceAll('\n', '?')}\n`;

export class OwnRepo {
  constructor(
    private readonly repo: Repo,
    readonly gitDir: string,
    /** Where a step's history waits while a check has the worktree. */
    private readonly aside: string,
  ) {}

  get index(): string {
    return join(this.gitDir, 'index');
  }

  /** Makes it anew, with no index. */
  async create({ head, refs, alternates, settings, excluded, repointer }: RepoContent): Promise<void> {
    await remove(toRaw(this.gitDir));
    for (const folder of ['objects/info', 'refs', 'info']) mkdirSync(join(this.gitDir, folder), { recursive: true });
    const copy = (from: string, name: string): void =>
      copyTree(toRaw(join(from, name)), toRaw(join(this.gitDir, name)), repointer);
    for (const name of COPIED_PER_CHECKOUT) copy(this.repo.location.gitDir, name);
    for (const name of COPIED) copy(this.repo.gitDir, name);

    const named = [...refs].filter(([name]) => name !== 'HEAD');
    this.write('HEAD', `${head}\n`);
    this.write('packed-refs', named.map(([name, id]) => `${id} ${name}\n`).join(''));
    this.write('objects/info/alternates', toRaw(`${alternates.join('\n')}\n`));
    this.write('config', configText(settings.map(([key, value]) => [key, value && repointer.text(value)])));
    const rules = ifReadable(() => readFileSync(join(this.repo.gitDir, 'info/exclude'), 'latin1'));
    this.write('info/exclude', `${rules ?? ''}\n${excluded.map(pattern).join('')}`);
  }

  private write(name: string, raw: string): void {
    writeFileSync(join(this.gitDir, name), bytes(raw));
  }

  /** Makes git ignore these raw paths too, unless the repository is gone. */
  exclude(paths: string[]): void {
    const rules = bytes(paths.map(pattern).join(''));
    ifReadable(() => appendFileSync(join(this.gitDir, 'info/exclude'), rules));
  }

  /** Takes the index of another git folder. */
  copyIndexOf(gitDir: string): void {
    const names = namesIn(toRaw(gitDir)).filter((name) => /^(index$|sharedindex\.)/.test(name));
    for (const name of names) copyIndex(join(gitDir, name), join(this.gitDir, name));
  }

  /** Commits `tree` on `parent`, and moves HEAD there. */
  commitUncommitted(tree: string, parent: string): void {
    const who = `pancode <pancode@localhost> ${Math.floor(Date.now() / 1000)} +0000`;
    const body = `tree ${tree}\nparent ${parent}\nauthor ${who}\ncommitter ${who}\n\nUncommitted changes\n`;
    const object = `commit ${body.length}\0${body}`;
    const hash = createHash(tree.length === 40 ? 'sha1' : 'sha256');
    const id = hash.update(object).digest('hex');
    for (const folder of [`objects/${id.slice(0, 2)}`, 'refs/pancode']) {
      mkdirSync(join(this.gitDir, folder), { recursive: true });
    }
    this.write(`objects/${id.slice(0, 2)}/${id.slice(2)}`, deflateSync(object).toString('latin1'));
    for (const name of ['HEAD', UNCOMMITTED]) this.write(name, `${id}\n`);
  }

  async setAside(): Promise<void> {
    await remove(toRaw(this.aside));
    if (statOf(this.gitDir)?.isDirectory()) renameSync(this.gitDir, this.aside);
  }

  /** Puts the history that was set aside into the repository that `create` has just made. */
  async takeBack(): Promise<void> {
    const [aside, gitDir] = [toRaw(this.aside), toRaw(this.gitDir)];
    // A link among them could lead the writes that follow anywhere.
    if (await hasLink(aside, HISTORY)) return;
    for (const name of HISTORY.filter((name) => stat(`${aside}/${name}`))) {
      await remove(`${gitDir}/${name}`);
      renameSync(bytes(`${aside}/${name}`), bytes(`${gitDir}/${name}`));
    }
    await remove(`${gitDir}/${UNCOMMITTED}`);
  }
}

async function hasLink(root: string, paths: string[]): Promise<boolean> {
  for (const path of paths) {
    for await (const [, found] of filesIn(root, path)) if (found.isSymbolicLink()) return true;
  }
  return false;
}
