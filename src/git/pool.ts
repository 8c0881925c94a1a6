import { lstatSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { execInBackground } from '../process/exec.ts';
import { processName } from '../process/identity.ts';
import { isReadOnly } from '../process/lock.ts';
import { git, toRaw } from './git.ts';
import { PoolEntry } from './pool-entry.ts';
import { checkSettings, provide } from './provide.ts';
import type { GitRepo } from './repo.ts';
import type { CheckoutOptions, ForkOptions, Repo } from './types.ts';

/** A pool's note in the repository, by which it is found after its run has died. */
export interface PoolRecord {
  run: string;
  folder: string;
  owner: string;
}

export const recordFile = (gitDir: string, folder: string): string =>
  join(gitDir, 'pancode', `${basename(folder)}.json`);

export const makePoolFolder = (): string => realpathSync(mkdtempSync(join(tmpdir(), 'pancode-')));

/** This is far faster than Node's `rm`. Some tools leave folders that may not be written. */
const REMOVE = 'for each; do { rm -rf "$each" || { chmod -R u+rwX "$each"; rm -rf "$each"; }; } & done; wait';

/**
 * Removes these worktrees but for the abandoned ones, and the pool itself if there are none. On some disks that takes
 * longer than the run did, so after a second it goes on in the background. Until it is done, `prune` can find the pool.
 */
export async function emptyPool(repo: Repo, folder: string, entries: PoolEntry[]): Promise<void> {
  const going = entries.filter((entry) => !entry.lease?.abandoned);
  for (const entry of going) {
    entry.lease = undefined;
    entry.unregister();
  }
  const record = recordFile(repo.gitDir, folder);
  if (entries.length === 0) {
    for (const path of [folder, record]) rmSync(path, { recursive: true, force: true });
    return;
  }
  const last = going.length === entries.length ? 'rm -rf "$pool" && rm -f "$record"' : ':';
  const script = `pool=$1 record=$2; shift 2; ${REMOVE}; ${last}`;
  const args = ['-c', script, 'sh', folder, record, ...going.map(({ root }) => root)];
  if (!(await execInBackground('/bin/sh', args, 1000))) throw new Error(`Could not remove the worktrees in ${folder}`);
}

/** The worktrees of one run. Making one costs many times what it costs to use one again. */
export class Pool {
  private readonly entries: PoolEntry[] = [];
  private readonly idle: PoolEntry[] = [];

  constructor(
    readonly repo: GitRepo,
    readonly folder: string,
    /** The folder that the run started in, from the top of the checkout. */
    readonly prefix: string,
    private readonly options: CheckoutOptions,
  ) {
    const file = recordFile(repo.gitDir, folder);
    try {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, JSON.stringify({ run: options.run, folder, owner: processName() } satisfies PoolRecord));
    } catch (error) {
      if (!isReadOnly(error)) throw error;
    }
  }

  /** Gives a worktree that holds `tree`, with the HEAD, the index and the ignored extras of `parent`. */
  async take(
    tree: string,
    parent: { root: string; gitDir: string; head: string },
    { name, settings: own }: ForkOptions,
  ): Promise<PoolEntry> {
    const userRoot = this.repo.location.root;
    if (own) checkSettings(join(userRoot, this.prefix), userRoot, own);
    const { entry, folders } = await this.filled(tree);
    const { files, root } = entry;
    const settings = own ?? this.options.settings;
    try {
      if (this.prefix && !folders.includes(this.prefix)) await this.checkPrefix();
      await entry.register(parent.head, parent.gitDir);
      const cwd = join(root, this.prefix);
      mkdirSync(cwd, { recursive: true });
      const fallback = own && userRoot;
      const provided = await provide({ from: parent.root, fallback, to: root, prefix: this.prefix, folders }, settings);
      files.hidden = new Set(provided.map(toRaw));
      if (settings.setup) {
        await this.options.setup(settings.setup, cwd);
        const { changed, added } = await files.differences();
        for (const path of [...added, ...files.repositories]) files.hidden.add(path.replace(/\/$/, ''));
        if (changed.length > 0) await files.reset(tree);
      }
      entry.lease = { name, base: tree, hidden: [...files.hidden] };
      return entry;
    } catch (error) {
      this.give(entry);
      throw error;
    }
  }

  private async checkPrefix(): Promise<void> {
    const call = { allow: [1], env: { GIT_LITERAL_PATHSPECS: '0' } };
    if (!(await git(this.repo.location, ['check-ignore', `./${this.prefix}`], call))) return;
    throw new UserError(
      `git ignores ${this.prefix}, so work done there in a worktree could not land. Run \`git init\` in it.`,
    );
  }

  private async filled(tree: string): Promise<{ entry: PoolEntry; folders: string[] }> {
    const used = this.idle.pop();
    const entry = used ?? new PoolEntry(this.repo, join(this.folder, String(this.entries.length + 1)));
    try {
      if (!used) {
        this.entries.push(entry);
        mkdirSync(entry.root);
      } else if (!lstatSync(entry.root).isDirectory()) throw new Error(`${entry.root} is no longer a folder`);
      return { entry, folders: await entry.files.fill(tree, this.repo.location.root) };
    } catch (error) {
      // Its last user left it beyond repair.
      if (used) return this.filled(tree);
      throw error;
    }
  }

  give(entry: PoolEntry): void {
    entry.lease = undefined;
    this.idle.push(entry);
  }

  async close(): Promise<void> {
    // The git of a worktree that stays goes on reading the store.
    if (!this.entries.some((entry) => entry.lease?.abandoned)) this.repo.store.close();
    await emptyPool(this.repo, this.folder, this.entries);
  }
}
