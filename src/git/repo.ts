import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UserError } from '../core/errors.ts';
import { writeAtomically } from '../core/files.ts';
import { bytes, GitError, git, gitId, porcelain, toRaw, toText } from './git.ts';
import { catchUp, merge } from './merge.ts';
import { edited, entries, type Version } from './trees.ts';
import type { Change, Merge, Repo, RepoLocation } from './types.ts';

const PANCODE = {
  GIT_AUTHOR_NAME: 'pancode',
  GIT_AUTHOR_EMAIL: 'pancode@localhost',
  GIT_COMMITTER_NAME: 'pancode',
  GIT_COMMITTER_EMAIL: 'pancode@localhost',
};

const DIFF = ['diff-tree', '-r', '-z', '--raw', '-p', '-M', '-l1000', '--abbrev=12', '--ignore-submodules=none'];
const DIFF_CONFIG = [
  'core.quotePath=false',
  'core.attributesFile=/dev/null',
  'core.bigFileThreshold=512m',
  'diff.suppressBlankEmpty=false',
  'diff.indentHeuristic=true',
];

export class GitRepo implements Repo {
  private readonly roots = new Map<string, string>();
  private branchParent?: string;

  constructor(
    readonly location: RepoLocation,
    readonly gitDir: string,
    /** A private folder for temporary files. */
    private readonly scratch: string,
  ) {}

  async resolve(name: string): Promise<string | undefined> {
    return (await gitId(this.location, ['rev-parse', '--quiet', '--verify', name], { allow: [1] })) || undefined;
  }

  async headTree(): Promise<string> {
    return (await this.resolve('HEAD^{tree}')) ?? gitId(this.location, ['mktree'], { input: '' });
  }

  commit(tree: string, parent?: string, message = '', env: Record<string, string> = PANCODE): Promise<string> {
    const args = ['commit-tree', '--no-gpg-sign', ...(parent ? ['-p', parent] : []), tree];
    return gitId(this.location, args, { input: toRaw(`${message}\n`), env, config: ['i18n.commitEncoding=UTF-8'] });
  }

  /** Gives a commit of `tree` with no parent. */
  async rootCommit(tree: string): Promise<string> {
    const commit = this.roots.get(tree) ?? (await this.commit(tree, undefined, 'The workspace before'));
    this.roots.set(tree, commit);
    return commit;
  }

  async describe({ base, tree }: Change): Promise<{ diff: string; files: string[] }> {
    if (base === tree) return { diff: '', files: [] };
    const output = toText(await git(this.location, [...DIFF, base, tree], { config: DIFF_CONFIG }));
    const end = output.indexOf('\0\0');
    const listed = output.slice(0, end + 1).matchAll(/:[^\0]+ (?:R\d+\0([^\0]+)|\w)\0([^\0]+)\0/gy);
    const files = [...listed].flatMap(([, from, to = '']) => (from ? [from, to] : [to]));
    return { diff: output.slice(end + 2), files: files.sort() };
  }

  merge(change: Change, into: string): Promise<Merge> {
    return merge(this, change, into);
  }

  edited(tree: string, files: [string, Version][]): Promise<string> {
    return edited(this.location, this.scratch, tree, files);
  }

  async without(tree: string, paths: string[]): Promise<string> {
    if (paths.length === 0) return tree;
    const found = [...(await entries(this.location, tree, '--', ...paths)).keys()];
    const removed = found.map((path): [string, Version] => [path, undefined]);
    return this.edited(tree, removed);
  }

  catchUp(changes: Change[], current: string): Promise<Merge> {
    return catchUp(this, changes, current);
  }

  async keep(run: string, name: string, { base, tree }: Change): Promise<string> {
    const commit = await this.commit(tree, await this.rootCommit(base), name.replaceAll('\0', ''));
    const words = name.slice(0, 80).match(/\w+/g) ?? [];
    const unique = createHash('sha256').update(`${base} ${tree} ${name}`).digest('hex').slice(0, 8);
    const ref = `refs/pancode/${run}/${[...words, unique].join('-')}`;
    await git(this.location, ['update-ref', ref, commit]);
    return ref;
  }

  /** Gives the input that selects the objects of these changes, less those of HEAD. */
  private async beyondHead(changes: Change[]): Promise<string> {
    const trees = new Set(changes.flatMap(({ base, tree }) => [base, tree]));
    return `^${[await this.headTree(), ...trees].join('\n')}\n`;
  }

  async pack(changes: Change[], file: string): Promise<void> {
    const input = await this.beyondHead(changes);
    const pack = await git(this.location, ['pack-objects', '--revs', '--stdout', '--quiet'], { input });
    await mkdir(dirname(file), { recursive: true });
    writeAtomically(file, bytes(pack));
  }

  async unpack(file: string): Promise<void> {
    await git(this.location, ['unpack-objects', '-q'], { input: await readFile(file, 'latin1') });
  }

  async has(changes: Change[]): Promise<boolean> {
    try {
      await git(this.location, ['rev-list', '--objects', '--quiet', '--stdin'], {
        input: await this.beyondHead(changes),
      });
      return true;
    } catch (error) {
      if (error instanceof GitError && /(bad|missing) (\w+ )?object/.test(error.message)) return false;
      throw error;
    }
  }

  async checkBranch(name: string): Promise<void> {
    const valid = await gitId(this.location, ['check-ref-format', '--branch', name], { allow: [128] });
    if (toText(valid) !== name || !name) throw new UserError(`"${name}" is not a name that git allows for a branch.`);
    const list = ['branch', '--list', '--no-column', '--format=%(refname:lstrip=2)'];
    const listed = await porcelain(this.location, (git) => git.raw(list));
    const clashes = (other: string) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`);
    const taken = listed.split('\n').find(clashes);
    if (taken) throw new UserError(`The branch "${taken}" exists already. Give --branch another name.`);
    this.branchParent = await this.resolve('HEAD');
  }

  async commitBranch(name: string, tree: string, message: string): Promise<string> {
    const known = await git(this.location, ['var', 'GIT_COMMITTER_IDENT'], { allow: [128] });
    const commit = await this.commit(tree, this.branchParent, message, known ? {} : PANCODE);
    await porcelain(this.location, (git) => git.branch(['--no-track', name, commit]));
    return commit;
  }
}
