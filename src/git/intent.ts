/**
 * A landing is in the journal before it is made, so after a kill the journal cannot say whether it was. Its intent can:
 * that file is empty from before the landing is recorded, until the very rename that commits the landing replaces it.
 */
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { statOf } from '../core/files.ts';

export class Intent {
  readonly file: string;

  /** `base` is the tree that the landing starts from. */
  constructor(gitDir: string, base: string) {
    this.file = join(gitDir, 'pancode', `intent-${base}`);
  }

  /** Drops every intent in pancode's folder of a repository. Their landings then count as made. */
  static dropAll(home: string): void {
    for (const name of readdirSync(home)) if (name.startsWith('intent-')) rmSync(join(home, name), { force: true });
  }

  get isUnmet(): boolean {
    return statOf(this.file)?.size === 0;
  }

  declare(): void {
    mkdirSync(dirname(this.file), { recursive: true });
    writeFileSync(this.file, '');
  }

  drop(): void {
    rmSync(this.file, { force: true });
  }
}
