import { createHash } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { Files } from './files.ts';
import { git, onDisk, toText } from './git.ts';
import { entries } from './trees.ts';

/** The files of a worktree, or of a submodule in it. A submodule there is plain files, with no `.git`. */
export class WorktreeFiles extends Files {
  private submodules: { path: string; commit: string; files: WorktreeFiles }[] = [];
  private surveyed?: { tree: string; folders: Map<string, string> };

  /** Finds the submodules of `tree`, and gives its folders. `source` is this folder in the user's checkout. */
  private async survey(tree: string, source: string): Promise<string[]> {
    if (this.surveyed?.tree !== tree) this.surveyed = { tree, folders: await entries(this.location, '-d', tree) };
    const { folders } = this.surveyed;
    const links = [...folders].filter(([, version]) => version.startsWith('160000'));
    this.submodules = links.map(([raw, version]) => {
      const path = toText(raw);
      const index = `${this.location.index}.${createHash('sha256').update(raw).digest('hex').slice(0, 12)}`;
      const files = new WorktreeFiles({
        root: join(this.location.root, path),
        gitDir: join(source, path, '.git'),
        index,
      });
      return { path, commit: version.slice(7), files };
    });
    return [...folders.keys()];
  }

  /** Leaves nothing in the folder but `tree`, and gives its folders. */
  async fill(tree: string, source: string): Promise<string[]> {
    const used = readdirSync(this.location.root).length > 0;
    this.hidden.clear();
    await this.reset(tree);
    const [folders] = await Promise.all([this.survey(tree, source), used && git(this.location, ['clean', '-ffdxq'])]);
    // Git does not clean away a repository that was made in a tracked folder.
    for (const folder of used ? folders : []) {
      const repository = onDisk(this.location.root, `${folder}/.git`);
      if (existsSync(repository)) rmSync(repository, { recursive: true });
    }
    const all = folders.map(toText);
    for (const { path, commit, files } of this.submodules) {
      const { root, gitDir, index } = files.location;
      const checkedOut = existsSync(gitDir);
      if (!checkedOut) for (const old of [root, index]) rmSync(old, { recursive: true, force: true });
      mkdirSync(root, { recursive: true });
      if (checkedOut) all.push(...(await files.fill(commit, join(source, path))).map((inner) => join(path, inner)));
    }
    return all;
  }

  /** Throws if the last snapshot missed work. */
  async checkCaptured(): Promise<void> {
    const [repository] = this.repositories;
    if (repository) throw new UserError(`${toText(repository)} is a git repository of its own, so it cannot land`);
    for (const { path, files } of this.submodules) {
      const inside = [...this.hidden].filter((hidden) => toText(hidden).startsWith(`${path}/`));
      files.hidden = new Set(inside.map((hidden) => hidden.slice(Buffer.byteLength(path) + 1)));
      if (await files.isChanged()) throw new UserError(`The submodule ${path} was changed, and that cannot land`);
      await files.checkCaptured();
    }
  }

  private async isChanged(): Promise<boolean> {
    const { root, index } = this.location;
    if (!lstatSync(root, { throwIfNoEntry: false })?.isDirectory()) return true;
    if (!existsSync(index)) return readdirSync(root).length > 0;
    const { changed, added } = await this.differences();
    return changed.length + added.length > 0;
  }

  /** Captures a worktree that another process filled with `base`. */
  async recover(base: string, hidden: string[], source: string): Promise<string> {
    this.hidden = new Set(hidden);
    rmSync(`${this.location.index}.lock`, { force: true });
    await this.surveyAll(base, source);
    const tree = await this.snapshot();
    await this.checkCaptured();
    return tree;
  }

  private async surveyAll(tree: string, source: string): Promise<void> {
    await this.survey(tree, source);
    for (const { path, commit, files } of this.submodules) {
      if (existsSync(files.location.index)) await files.surveyAll(commit, join(source, path));
    }
  }
}
