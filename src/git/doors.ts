import { mkdirSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isInside } from '../core/files.ts';
import type { Repo } from './types.ts';

/** The links through which worktrees reach the user's checkout and `.git`. */
export class Doors {
  private readonly targets: [name: string, target: string][];

  constructor(
    readonly folder: string,
    repo: Repo,
  ) {
    this.targets = [
      ['git', repo.gitDir],
      ['checkout', repo.location.root],
    ];
    mkdirSync(folder);
    for (const [name, target] of this.targets) symlinkSync(target, join(folder, name));
  }

  /** Gives the name by which a worktree should know this absolute path. */
  to(path: string): string {
    const door = this.targets.find(([, target]) => isInside(target, path));
    return door ? join(this.folder, door[0], relative(door[1], path)) : path;
  }
}
