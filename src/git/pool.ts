import { lstatSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { chore } from '../process/exec.ts';
import { processName } from '../process/identity.ts';
import { isReadOnly } from '../process/lock.ts';
import { git, toRaw } from './git.ts';
import { checkSettings, provide } from './provide.ts';
import type { GitRepo } from './repo.ts';
import { Slot } from './slot.ts';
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

/** Far faster than Node's `rm`. Some tools leave folders that may not be written. */
const REMOVE = 'for each; do { rm -rf "$each" || { chmod -R u+rwX "$each"; rm -rf "$each"; }; } & done; wait';

/**
 * Removes these worktrees but for the abandoned ones, and the pool itself if there are none. On some disks that takes
 * longer than the run did, so after a second it goes on in the background. Until it is done, `prune` can find the pool.
 */
export async function emptyPool(repo: Repo, folder: string, slots: Slot[]): Promise<void> {
  const going = slots.filter((slot) => !slot.lease?.abandoned);
  for (const slot of going) {
    slot.lease = undefined;
    slot.unregister();
  }
  const record = recordFile(repo.gitDir, folder);
  if (slots.length === 0) {
    for (const path of [folder, record]) rmSync(path, { recursive: true, force: true });
    return;
  }
  const last = going.length === slots.length ? 'rm -rf "$pool" && rm -f "$record"' : ':';
  const script = `pool=$1 record=$2; shift 2; ${REMOVE}; ${last}`;
  const args = ['-c', script, 'sh', folder, record, ...going.map(({ root }) => root)];
  if (!(await chore('/bin/sh', args, 1000))) throw new Error(`Could not remove the worktrees in ${folder}`);
}

/** The worktrees of one run. Making one costs many times what it costs to use one again. */
export class Pool {
  private readonly slots: Slot[] = [];
  private readonly idle: Slot[] = [];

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

  /** A worktree that holds `tree`, with the HEAD, the index and the ignored extras of `parent`. */
  async take(
    tree: string,
    parent: { root: string; gitDir: string; head: string },
    { name, settings: own }: ForkOptions,
  ): Promise<Slot> {
    const userRoot = this.repo.location.root;
    if (own) checkSettings(join(userRoot, this.prefix), userRoot, own);
    const { slot, folders } = await this.filled(tree);
    const { contents, root } = slot;
    const settings = own ?? this.options.settings;
    try {
      if (this.prefix && !folders.includes(this.prefix)) await this.checkPrefix();
      await slot.register(parent.head, parent.gitDir);
      const cwd = join(root, this.prefix);
      mkdirSync(cwd, { recursive: true });
      const fallback = own && userRoot;
      const provided = await provide({ from: parent.root, fallback, to: root, prefix: this.prefix, folders }, settings);
      contents.hidden = new Set(provided.map(toRaw));
      if (settings.setup) {
        await this.options.setup(settings.setup, cwd);
        const { changed, added } = await contents.differences();
        for (const path of [...added, ...contents.repositories]) contents.hidden.add(path.replace(/\/$/, ''));
        if (changed.length > 0) await contents.reset(tree);
      }
      slot.lease = { name, base: tree, hidden: [...contents.hidden] };
      return slot;
    } catch (error) {
      this.give(slot);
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

  private async filled(tree: string): Promise<{ slot: Slot; folders: string[] }> {
    const used = this.idle.pop();
    const slot = used ?? new Slot(this.repo, join(this.folder, String(this.slots.length + 1)));
    try {
      if (!used) {
        this.slots.push(slot);
        mkdirSync(slot.root);
      } else if (!lstatSync(slot.root).isDirectory()) throw new Error(`${slot.root} is no longer a folder`);
      return { slot, folders: await slot.contents.fill(tree, this.repo.location.root) };
    } catch (error) {
      // Its last user left it beyond repair.
      if (used) return this.filled(tree);
      throw error;
    }
  }

  give(slot: Slot): void {
    slot.lease = undefined;
    this.idle.push(slot);
  }

  close(): Promise<void> {
    return emptyPool(this.repo, this.folder, this.slots);
  }
}
