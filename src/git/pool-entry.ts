import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { writeAtomically } from '../core/files.ts';
import { copyIndex } from './files.ts';
import { git } from './git.ts';
import type { Repo } from './types.ts';
import { WorktreeFiles } from './worktree-files.ts';

/** What is needed to save the work in a worktree after its run has died. */
interface Lease {
  name?: string;
  base: string;
  hidden: string[];
  abandoned?: boolean;
}

/** One folder of the pool, which holds one worktree after another. pancode's own files are beside it, not in it. */
export class PoolEntry {
  readonly gitDir: string;
  readonly files: WorktreeFiles;

  constructor(
    private readonly repo: Repo,
    readonly root: string,
  ) {
    this.gitDir = join(repo.gitDir, 'worktrees', `${basename(dirname(root))}-${basename(root)}`);
    this.files = new WorktreeFiles({ ...repo.location, root, index: `${root}.index` });
  }

  get lease(): Lease | undefined {
    const file = `${this.root}.json`;
    return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
  }

  set lease(lease: Lease | undefined) {
    if (lease) writeAtomically(`${this.root}.json`, JSON.stringify(lease));
    else rmSync(`${this.root}.json`, { force: true });
  }

  /** Where its git folder is put together and taken apart, since other git commands fail on seeing half of one. */
  private get aside(): string {
    return join(this.repo.gitDir, 'pancode', basename(this.gitDir));
  }

  /**
   * Makes it a worktree at `head`, with the index of the git folder `parent`. This writes what `git worktree add`
   * would, but needs no lock, and leaves nothing of the last user's, such as half a rebase.
   */
  async register(head: string, parent: string): Promise<void> {
    const { aside, gitDir, root } = this;
    const reftable = existsSync(join(this.repo.gitDir, 'reftable'));
    this.unregister();
    mkdirSync(reftable ? join(aside, 'reftable') : aside, { recursive: true });
    writeFileSync(join(aside, 'HEAD'), reftable ? 'ref: refs/heads/.invalid\n' : `${head}\n`);
    writeFileSync(join(aside, 'commondir'), '../..\n');
    writeFileSync(join(aside, 'gitdir'), `${root}/.git\n`);
    for (const name of readdirSync(parent).filter((name) => /^(index$|sharedindex\.)/.test(name))) {
      copyIndex(join(parent, name), join(aside, name));
    }
    if (reftable) await git({ root, gitDir: aside }, ['update-ref', '--no-deref', 'HEAD', head]);
    rmSync(join(root, '.git'), { recursive: true, force: true });
    writeFileSync(join(root, '.git'), `gitdir: ${gitDir}\n`);
    mkdirSync(dirname(gitDir), { recursive: true });
    renameSync(aside, gitDir);
  }

  unregister(): void {
    rmSync(this.aside, { recursive: true, force: true });
    if (existsSync(this.gitDir)) renameSync(this.gitDir, this.aside);
    rmSync(this.aside, { recursive: true, force: true });
  }
}
