import { mkdirSync, rmSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { UserError } from '../core/errors.ts';
import { statOf } from '../core/files.ts';
import { Access } from './access.ts';
import { UserFiles } from './files.ts';
import { git, onDisk, toRaw, toText } from './git.ts';
import type { Pool } from './pool.ts';
import type { PoolEntry } from './pool-entry.ts';
import { Queue } from './queue.ts';
import type { GitRepo } from './repo.ts';
import { type Edit, edits } from './trees.ts';
import type { Capture, Change, Checkout, ForkOptions, Landed, Landing, UserCheckout, Worktree } from './types.ts';

const changesRules = (made: Edit[]): boolean => made.some(({ path }) => basename(path) === '.gitignore');

abstract class GitCheckout implements Checkout {
  readonly repo: GitRepo;
  readonly root: string;
  private readonly queue: Queue;
  /** The HEAD of its forks, and the folder with their index, if not its own. */
  protected start?: { head: string; gitDir: string };

  constructor(
    protected readonly worktrees: Pool,
    private readonly access: Access,
    readonly gitDir: string,
  ) {
    this.repo = worktrees.repo;
    this.root = access.files.location.root;
    this.queue = new Queue(this.repo, access);
  }

  /** The commit that its forks start at. */
  protected abstract head(): Promise<string>;

  get cwd(): string {
    const cwd = join(this.root, this.worktrees.prefix);
    // Git removes a folder with the last file in it.
    mkdirSync(cwd, { recursive: true });
    return cwd;
  }

  snapshot(): Promise<string> {
    return this.access.snapshot();
  }

  async snapshotSince(base: string, time: number): Promise<string> {
    const tree = await this.snapshot();
    const made = tree === base ? [] : await edits(this.repo.location, [{ base, tree }]);
    if (!changesRules(made)) return tree;
    // A file keeps its time when its folder is renamed.
    const moved = new Set(made.filter(({ after }) => !after).map(({ before }) => before));
    const untouched = made.filter(({ path, before, after }) => {
      const found = statOf(onDisk(this.root, path));
      if (!found || found.isDirectory()) return false;
      return !after || (!before && !moved.has(after) && found.ctimeMs < time);
    });
    return this.repo.edited(
      tree,
      untouched.map(({ path, before }) => [path, before]),
    );
  }

  cover(changes: Change[]): Promise<void> {
    return this.access.cover(changes);
  }

  write(): Promise<() => void> {
    return this.access.write();
  }

  land(landing: Landing): Promise<Landed> {
    return this.queue.land(landing);
  }

  expect(key: string): () => void {
    return this.queue.expect(key);
  }

  async apply(change: Change): Promise<string | undefined> {
    for (let tries = 0; tries < 8; tries++) {
      const result = await this.access.besideWriters(async (base) => {
        const { tree, conflicts } = await this.repo.merge(change, base);
        if (conflicts.length > 0) return `conflict in ${conflicts.join(', ')}`;
        const files = await this.access.files.obstacles({ base, tree });
        if (files.length > 0) return `an ignored file is in the way: ${files.join(', ')}`;
        return this.access.apply({ base, tree });
      });
      if (typeof result === 'string') return result;
      if (result) return undefined;
    }
    return 'the workspace kept changing while this was being merged';
  }

  async fork({ tree, ...options }: ForkOptions = {}): Promise<Worktree> {
    const [base, head] = await Promise.all([tree ?? this.snapshot(), this.start?.head ?? this.head()]);
    const entry = await this.worktrees.take(
      base,
      { root: this.root, gitDir: this.gitDir, head, ...this.start },
      options,
    );
    return new GitWorktree(this.worktrees, entry, options.base ?? base, head);
  }
}

class GitWorktree extends GitCheckout implements Worktree {
  private held = true;
  readonly doors = join(this.worktrees.folder, 'doors');
  readonly leftOut = [];

  constructor(
    pool: Pool,
    private readonly entry: PoolEntry,
    public base: string,
    private readonly firstHead: string,
  ) {
    super(pool, new Access(entry.files), entry.gitDir);
  }

  protected async head(): Promise<string> {
    return (await this.repo.resolve(`worktrees/${basename(this.gitDir)}/HEAD^{commit}`)) ?? this.firstHead;
  }

  wrote(_file: string): void {}

  async capture(): Promise<Capture> {
    const tree = await this.snapshot();
    await this.entry.files.checkCaptured();
    return { change: { base: this.base, tree }, leftBehind: undefined, problem: undefined };
  }

  async holdForCheck(tree: string): Promise<void> {
    await this.restore(tree);
  }

  async holdForWork({ base, tree }: Change): Promise<void> {
    await this.restore(tree);
    this.base = base;
  }

  async restore(tree: string): Promise<string[]> {
    const { files } = this.entry;
    const earlier = files.repositories;
    const change = { base: await this.snapshot(), tree };
    for (const path of files.repositories) {
      if (!earlier.includes(path)) rmSync(onDisk(this.root, path), { recursive: true });
    }
    if (change.base === tree) return [];
    const problem = await this.apply(change);
    if (problem) throw new UserError(`its files could not be put back: ${problem}`);
    const undone = await edits(this.repo.location, [change]);
    // The old rules may show files that the new ones hid.
    if (changesRules(undone)) await this.restore(tree);
    return undone.filter(({ after }) => after).map(({ path }) => toText(path));
  }

  async release(): Promise<void> {
    if (this.held) this.worktrees.give(this.entry);
    this.held = false;
  }

  async abandon(): Promise<void> {
    if (this.held) this.entry.lease = { base: this.base, hidden: [], abandoned: true };
    this.held = false;
  }
}

export class GitUserCheckout extends GitCheckout implements UserCheckout {
  readonly pool: string;

  constructor(pool: Pool) {
    const { root, gitDir } = pool.repo.location;
    const files = new UserFiles({ ...pool.repo.location, index: join(pool.folder, 'index') });
    // The temporary folder may be inside the checkout.
    files.hidden.add(toRaw(relative(root, pool.folder)));
    super(pool, new Access(files, join(gitDir, 'pancode', 'lock')), gitDir);
    this.pool = pool.folder;
  }

  /** Before the first commit this makes an empty one, or else an agent's commit would make the user's branch. */
  protected async head(): Promise<string> {
    return (await this.repo.resolve('HEAD')) ?? this.repo.rootCommit(await this.repo.headTree());
  }

  async startAt(head: string): Promise<void> {
    const gitDir = join(this.pool, 'start');
    mkdirSync(gitDir);
    await git({ ...this.repo.location, index: join(gitDir, 'index') }, ['read-tree', head]);
    this.start = { head, gitDir };
  }

  close(): Promise<void> {
    return this.worktrees.close();
  }
}
