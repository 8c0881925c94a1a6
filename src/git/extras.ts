/**
 * What a worktree holds besides its tree: copies of its parent's ignored files, links, and what `setup` made. Paths are
 * raw, and relative to the top of the worktree.
 */
import { chmodSync, mkdirSync, renameSync, type Stats, symlinkSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isEnvFile } from '../core/files.ts';
import type { WorkspaceSettings } from '../plan/types.ts';
import { filesIn, isUnder, namesIn, remove, stat } from './disk.ts';
import type { Doors } from './doors.ts';
import { bytes, parents, toRaw, toText } from './git.ts';
import { inDependency, inDisposable, isRunData } from './ignored-kinds.ts';
import { Mirror, type Source } from './mirror.ts';
import { choose, type Offer, type Provision, roomIn } from './provide.ts';
import { linkText, type Repointer } from './repoint.ts';

/** The most of which a second copy is kept, to merge from if the step edits it. */
const MOST_ORIGINALS = 4 * 1024 * 1024;

export interface Supply {
  offer: Offer;
  prefix: string;
  settings: WorkspaceSettings;
  /** What the worktree now has outside its tree. */
  present: string[];
  /** Whether it gets the `.env` files that `workspace.copy` does not name. */
  envFiles: boolean;
  /** The dependency folders, and what `setup` made, stay the step's. */
  midStep: boolean;
  repointer: Repointer;
  doors: Doors;
  progress?(message: string): void;
}

export class Extras {
  /** All that was put there. */
  paths: string[] = [];
  links: string[] = [];
  leftOut: string[] = [];
  /** The `.env` files that were held back. */
  withheld: Source[] = [];
  private provision?: Provision;
  private madeBySetup: Source[] = [];
  private readonly mirrors: Record<'dependencies' | 'others' | 'originals' | 'setup', Mirror>;
  /**
   * A copy is dated before every file of the tree. Or else `make` could take a build of the parent's code for a build
   * of the worktree's.
   */
  private readonly latest = Date.now() - 2000;

  constructor(
    private readonly root: string,
    /** Its own files have names that begin with this. */
    private readonly own: string,
  ) {
    const mirror = (to: string): Mirror => new Mirror(to, `${own}.clock`);
    this.mirrors = {
      dependencies: mirror(root),
      others: mirror(root),
      originals: mirror(this.originals),
      setup: mirror(`${own}.setup`),
    };
  }

  /** The folder that holds the smaller copies as they were when the step began. */
  get originals(): string {
    return `${this.own}.originals`;
  }

  /** Whether `workspace.copy` gives it a `.env` file. */
  get namesEnvFile(): boolean {
    return [...(this.provision?.named ?? [])].some(isEnvFile);
  }

  /** Leaves nothing outside the tree but what `supply` gives. */
  async update(supply: Supply): Promise<void> {
    const { offer, prefix, settings, present, midStep, repointer } = supply;
    if (!midStep) this.madeBySetup = [];
    const room = roomIn(this.root, present);
    const provision = await choose(
      { ...offer, extras: [...offer.extras, ...this.madeBySetup] },
      prefix,
      settings,
      room,
    );
    this.withheld = [];
    const omits = (part: Source, found: Stats | undefined): boolean => {
      const secret = !supply.envFiles && this.isSecret(part.path, found, provision);
      if (secret) this.withheld.push(part);
      // A `.git` that is no folder leads git to a repository of the user's.
      return secret || isRunData(part.path) || (basename(part.path) === '.git' && !found?.isDirectory());
    };
    provision.copies = provision.copies.filter((source) => !omits(source, stat(`${source.from}/${source.path}`)));
    const wanted = [...provision.copies, ...provision.links].map(({ path }) => path);
    const stays = await prune(this.root, present, new Set(wanted), (path) => midStep && inDependency(this.root, path));

    const dependencies = provision.copies.filter(({ dependency }) => dependency);
    const others = provision.copies.filter(({ dependency }) => !dependency);
    const latest = ({ from }: Source) => (from === `${this.own}.setup` ? undefined : this.latest);
    const timer = showProgress(midStep ? others : provision.copies, supply.progress);
    try {
      if (!midStep) await this.mirrors.dependencies.update(dependencies, { repointer });
      await this.mirrors.others.update(others, { repointer, omits, latest });
    } finally {
      clearTimeout(timer);
    }
    for (const source of provision.links) await this.link(source, supply.doors);

    this.provision = provision;
    this.paths = [...wanted, ...stays];
    this.links = provision.links.map(({ path }) => path);
    this.leftOut = provision.leftOut;
    if (!midStep) await this.keepOriginals(others);
  }

  private isSecret(path: string, found: Stats | undefined, { named }: Provision): boolean {
    const fromSetup = this.madeBySetup.some((source) => source.path === path);
    return isEnvFile(path) && !found?.isDirectory() && !isUnder(named, path) && !fromSetup;
  }

  private async link({ from, path }: Source, doors: Doors): Promise<void> {
    const link = `${this.root}/${path}`;
    const target = toRaw(doors.to(toText(`${from}/${path}`)));
    if (linkText(link) === target) return;
    await remove(link);
    mkdirSync(bytes(dirname(link)), { recursive: true });
    symlinkSync(bytes(target), bytes(link));
  }

  private async keepOriginals(copies: Provision['copies']): Promise<void> {
    let total = 0;
    const small = copies.filter(({ path, size }) => {
      if (inDisposable(this.root, path)) return false;
      total += size ?? stat(`${this.root}/${path}`)?.size ?? 0;
      return total <= MOST_ORIGINALS && (size !== undefined || !stat(`${this.root}/${path}`)?.isDirectory());
    });
    await this.save('originals', this.originals, small);
  }

  /** Makes `folder` hold copies of just these files of the worktree. */
  private async save(mirror: 'originals' | 'setup', folder: string, sources: { path: string }[]): Promise<void> {
    const paths = sources.map(({ path }) => path);
    await prune(folder, namesIn(folder), new Set(paths));
    await this.mirrors[mirror].update(paths.map((path) => ({ path, from: this.root })));
  }

  /**
   * Notes what `setup` has made or changed among `paths` since `time`, so that a check gets it as it is now. Then takes
   * away the `.env` files, unless they are for the step too.
   */
  async afterSetup(paths: string[], time: number, envFiles: boolean): Promise<void> {
    const from = `${this.own}.setup`;
    const isNew = async (path: string): Promise<boolean> => {
      for await (const [, found] of filesIn(this.root, path)) if (found.ctimeMs > time) return true;
      return (stat(`${this.root}/${path}`)?.ctimeMs ?? 0) > time;
    };
    for (const path of paths) {
      if (!inDependency(this.root, path) && (await isNew(path))) this.madeBySetup.push({ path, from });
    }
    await this.save('setup', from, this.madeBySetup);
    this.paths = [...new Set([...this.paths, ...paths])];
    const { provision } = this;
    if (envFiles || !provision) return;
    for (const source of provision.copies.filter(({ dependency }) => !dependency)) {
      for await (const [path, found] of filesIn(this.root, source.path)) {
        if (found.ctimeMs > time || !this.isSecret(path, found, provision)) continue;
        for (const folder of [this.root, this.originals]) await remove(`${folder}/${path}`);
        this.withheld.push({ path, from: source.from });
      }
    }
  }

  /** Moves these files out of the worktree, until `takeBack`. */
  async setAside(paths: string[]): Promise<void> {
    await remove(`${this.own}.aside`);
    for (const path of paths) move(this.root, `${this.own}.aside`, path);
  }

  /** A file for which the tree has left no room stays out. */
  async takeBack(paths: string[], present: string[]): Promise<void> {
    const room = roomIn(this.root, present);
    for (const path of paths.filter((path) => room(path) === 'free')) {
      const blocked = parents(path).find((folder) => stat(`${this.root}/${folder}`)?.isDirectory() === false);
      await remove(`${this.root}/${blocked ?? path}`);
      move(`${this.own}.aside`, this.root, path);
    }
  }
}

function move(from: string, to: string, path: string): void {
  const found = stat(`${from}/${path}`);
  if (!found) return;
  mkdirSync(bytes(dirname(`${to}/${path}`)), { recursive: true });
  renameSync(bytes(`${from}/${path}`), bytes(`${to}/${path}`));
  // Not every file system counts a move as a change.
  if (found.isFile()) chmodSync(bytes(`${to}/${path}`), found.mode);
}

/** Removes all of `paths` but what is wanted, and what `spares` accepts. Gives the latter. */
async function prune(
  root: string,
  paths: string[],
  wanted: Set<string>,
  spares: (path: string) => boolean = () => false,
): Promise<string[]> {
  const above = new Set([...wanted].flatMap(parents));
  const spared: string[] = [];
  const waiting = [...paths];
  for (const path of waiting) {
    const full = `${root}/${path}`;
    if (wanted.has(path)) continue;
    if (above.has(path) && stat(full)?.isDirectory()) waiting.push(...namesIn(full).map((name) => `${path}/${name}`));
    else if (!above.has(path) && spares(path)) spared.push(path);
    else await remove(full);
  }
  return spared;
}

function showProgress(sources: Source[], progress: Supply['progress']): NodeJS.Timeout | undefined {
  const largest = sources.slice(-3).reverse();
  const names = largest.map(({ path }) => toText(path)).join(', ') + (sources.length > 3 ? ' and more' : '');
  return progress && setTimeout(() => progress(`copying ${names} into a worktree`), 2000);
}
