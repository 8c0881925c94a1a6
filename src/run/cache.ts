import { existsSync, mkdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isInside, projectRoot } from '../core/files.ts';
import type { Checkout, Repo } from '../git/types.ts';
import type { Outcome } from '../journal/events.ts';
import { hash } from './keys.ts';
import type { Prepared } from './prepare.ts';

const CACHE_VERSION = 1;

/** Finished steps, for other runs that start from the same tree. An entry is an outcome and a pack of its changes. */
export class StepCache {
  constructor(
    private readonly dir: string,
    private readonly repo: Repo,
    /** The tree that the run started from, less the team's own files. */
    private readonly tree: string,
  ) {}

  #path(key: string): string {
    return join(this.dir, Buffer.from(hash(CACHE_VERSION, this.tree, key), 'base64url').toString('hex'));
  }

  /** An entry that is missing or damaged is a miss. */
  async read(key: string): Promise<Outcome | undefined> {
    const path = this.#path(key);
    try {
      const outcome: Outcome = JSON.parse(readFileSync(`${path}.json`, 'utf8'));
      const changes = outcome.pending ? [outcome.pending] : [];
      if (changes.length && !(await this.repo.has(changes))) await this.repo.unpack(`${path}.pack`);
      for (const file of [`${path}.json`, `${path}.pack`].filter(existsSync)) utimesSync(file, new Date(), new Date());
      return changes.length === 0 || (await this.repo.has(changes)) ? outcome : undefined;
    } catch {
      return undefined;
    }
  }

  async write(
    key: string,
    { status, output, exitCode, stderr, diff, files, contributions, ...work }: Outcome,
  ): Promise<void> {
    const path = this.#path(key);
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    if (!existsSync(join(this.dir, '.gitignore'))) writeFileSync(join(this.dir, '.gitignore'), '*\n');
    const pending = work.pending ?? work.changes?.[0];
    if (pending) await this.repo.pack([pending], `${path}.pack`);
    const partial = `${path}.${process.pid}.tmp`;
    writeFileSync(partial, JSON.stringify({ status, output, exitCode, stderr, diff, files, contributions, pending }));
    renameSync(partial, `${path}.json`);
  }
}

/** The cache of a run that asks for one. */
export async function openCache(prepared: Prepared, checkout?: Checkout): Promise<StepCache | undefined> {
  const { plan, flags, nodes, root, cwd, protectedPaths } = prepared;
  if (!checkout || !(flags.cache || nodes.some((node) => node.cache))) return undefined;
  const { repo } = checkout;
  // What a team's own files say is in each step's key, so editing one prompt leaves the other steps cached.
  const own = plan.files.filter((file) => isInside(root, file)).map((file) => relative(root, file));
  const tree = flags.branch === undefined ? await checkout.snapshot() : await repo.headTree();
  const start = `${await repo.without(tree, [...own, ...protectedPaths])} ${relative(root, cwd)}`;
  return new StepCache(join(projectRoot(cwd), '.pancode', 'cache'), repo, start);
}
