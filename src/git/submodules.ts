/** Takes snapshots of the user's submodules, so that a worktree has their uncommitted edits. Nothing of theirs is written. */
import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Access } from './access.ts';
import { copyIndex, Files } from './files.ts';
import { gitId, toText } from './git.ts';

class SubmoduleFiles extends Files {
  override snapshot(tries?: number): Promise<string> {
    copyIndex(join(this.location.gitDir, 'index'), this.seed);
    this.distrustIndex();
    return super.snapshot(tries);
  }
}

export class UserSubmodules {
  private readonly opened = new Map<string, Promise<Access>>();

  /** `pool` is the folder that holds their indexes and new objects. */
  constructor(private readonly pool: string) {}

  /** Opens the one that is checked out at `root`. */
  at(root: string): Promise<Access> {
    const opened = this.opened.get(root) ?? this.open(root);
    this.opened.set(root, opened);
    return opened;
  }

  private async open(root: string): Promise<Access> {
    const query = ['rev-parse', '--path-format=absolute', '--git-dir', '--git-path', 'objects'];
    const [gitDir = '', theirs] = toText(await gitId({ root, gitDir: join(root, '.git') }, query)).split('\n');
    const folder = join(this.pool, 'submodules', createHash('sha256').update(root).digest('hex').slice(0, 12));
    const objects = join(folder, 'objects');
    mkdirSync(join(objects, 'info'), { recursive: true });
    writeFileSync(join(objects, 'info/alternates'), `${theirs}\n`);
    return new Access(new SubmoduleFiles({ root, gitDir, objects, index: join(folder, 'index') }));
  }
}
