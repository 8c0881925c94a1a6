/**
 * The objects of one session, or of one command such as `undo`, apart from the user's.
 *
 * - Git writes here and reads the user's objects as an alternate, so a snapshot adds nothing to theirs.
 * - Git does not write an object that an alternate has, and the user's `gc` cannot know that a run needs it. So `pin`
 *   gives every object file of theirs a hard link here, which takes no space and outlasts their own.
 * - A store whose process was killed stays. The next session of that run, and any command, starts with its objects.
 */
import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { linkOrCopy, namesIn } from '../core/links.ts';
import { hasEnded, processName } from '../process/identity.ts';
import { isReadOnly } from '../process/lock.ts';

/** Where a link cannot be made, a larger file of the user's is not copied. Such a pack is history, which `gc` keeps. */
const COPY_LIMIT = 100 * 2 ** 20;
/** A folder that changed this recently may change again and keep its time. */
const TICK_MS = 2000;
const OBJECT_FOLDER = /^([0-9a-f]{2}|pack)$/;
const OBJECT_FILE = /^([0-9a-f]+|[^.].*\.(pack|idx|promisor))$/;

export interface StoreInfo {
  folder: string;
  /** It is empty for a command that runs no step. */
  run: string;
  /** Whether the process that made it has ended. */
  ended: boolean;
}

const storesFolder = (gitDir: string): string => join(gitDir, 'pancode', 'stores');

export function listStores(gitDir: string): StoreInfo[] {
  return namesIn(storesFolder(gitDir)).map((name) => {
    const [run = '', ...owner] = name.split('@');
    return { folder: join(storesFolder(gitDir), name), run: decodeURIComponent(run), ended: hasEnded(owner.join('@')) };
  });
}

export const removeStore = (folder: string): void => rmSync(folder, { recursive: true, force: true });

/** Gives nothing if the repository may only be read. */
function makeStoreFolder(gitDir: string, run: string): string | undefined {
  try {
    mkdirSync(storesFolder(gitDir), { recursive: true });
    return mkdtempSync(join(storesFolder(gitDir), `${encodeURIComponent(run)}@${processName()}@`));
  } catch (error) {
    if (!isReadOnly(error)) throw error;
  }
}

export class ObjectStore {
  /** This is a git folder too. It shares the user's settings and refs, but git keeps `refs/worktree/` in it. */
  readonly folder: string;
  readonly objects: string;
  readonly #userObjects: string;
  readonly #readOnly: boolean;
  /** The files that have been linked, and the time of each folder when it was last read. */
  readonly #linked = new Set<string>();
  readonly #times = new Map<string, number>();
  /** The stores of this run's earlier sessions. */
  readonly #earlier: StoreInfo[];
  #retained = false;

  /** `gitDir` is the shared `.git`. If that may only be read, the store goes in `scratch`. */
  constructor(gitDir: string, run: string, scratch: string) {
    const others = listStores(gitDir).filter((other) => !run || !other.run || other.run === run);
    const inRepository = makeStoreFolder(gitDir, run);
    this.folder = inRepository ?? join(scratch, 'store');
    this.objects = join(this.folder, 'objects');
    this.#userObjects = join(gitDir, 'objects');
    this.#readOnly = !inRepository;
    this.#earlier = others.filter((other) => other.run === run);

    const folders = ['objects/info', 'objects/pack', ...(existsSync(join(gitDir, 'reftable')) ? ['reftable'] : [])];
    for (const name of folders) mkdirSync(join(this.folder, name), { recursive: true });
    // A relative path still holds when the repository is moved, or is mounted elsewhere in a sandbox.
    const shared = inRepository ? relative(this.folder, gitDir) : gitDir;
    const alternate = inRepository ? join('..', shared, 'objects') : this.#userObjects;
    writeFileSync(join(this.objects, 'info', 'alternates'), `${alternate}\n`);
    writeFileSync(join(this.folder, 'commondir'), `${shared}\n`);
    writeFileSync(join(this.folder, 'HEAD'), 'ref: refs/worktree/none\n');
    for (const { folder } of others) this.#linkFrom(join(folder, 'objects'));
  }

  /** Makes the objects that the user has now safe from their `gc`. */
  pin(): void {
    if (this.#readOnly) return;
    // A file that went before it was linked may have moved to a new pack.
    if (!this.#linkFrom(this.#userObjects, COPY_LIMIT)) this.#linkFrom(this.#userObjects, COPY_LIMIT);
  }

  /** Gives false if a file went meanwhile. */
  #linkFrom(source: string, copyLimit?: number): boolean {
    let steady = true;
    for (const folder of namesIn(source).filter((name) => OBJECT_FOLDER.test(name))) {
      const from = `${source}/${folder}`;
      const time = statSync(from, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (this.#times.get(from) === time) continue;
      const settled = Date.now() - time > TICK_MS;
      const files = namesIn(from).filter((name) => OBJECT_FILE.test(name));
      const fresh = files.map((name) => `${folder}/${name}`).filter((file) => !this.#linked.has(file));
      if (fresh.length > 0) mkdirSync(`${this.objects}/${folder}`, { recursive: true });
      for (const file of fresh) {
        if (linkOrCopy(`${source}/${file}`, `${this.objects}/${file}`, copyLimit)) this.#linked.add(file);
        else steady = false;
      }
      if (settled && steady) this.#times.set(from, time);
    }
    return steady;
  }

  /** Removes the stores of the run's earlier sessions. This one has all their objects. */
  dropEarlier(): void {
    if (!this.#readOnly) for (const { folder } of this.#earlier) removeStore(folder);
  }

  /** Has the store outlast `close`, as if its process had been killed. */
  retain(): void {
    this.#retained = true;
  }

  close(): void {
    if (!this.#retained) removeStore(this.folder);
  }
}
