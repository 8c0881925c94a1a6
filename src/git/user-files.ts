import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { copyIndex, Files, REFRESH, stateOf } from './files.ts';
import { git, onDisk, records, terminated } from './git.ts';

/** The files of the user's checkout, whose own index is only ever read. */
export class UserFiles extends Files {
  private adopted?: string;

  override async snapshot(tries?: number): Promise<string> {
    const index = join(this.location.gitDir, 'index');
    const state = stateOf(index);
    if (state !== this.adopted) {
      copyIndex(index, this.seed);
      await this.prepareSeed();
      this.adopted = state;
    }
    return super.snapshot(tries);
  }

  /** Spares each snapshot from reading files whose times alone have changed, and shows it edits that git overlooks. */
  private async prepareSeed(): Promise<void> {
    const at = { ...this.location, index: this.seed };
    const [listed] = await Promise.all([git(at, ['ls-files', '-v', '-z']), git(at, REFRESH)]);
    const overlooked = records(listed)
      .filter((line) => line[0] === 'h' || (/^s/i.test(line) && existsSync(onDisk(at.root, line.slice(2)))))
      .map((line) => line.slice(2));
    if (overlooked.length === 0) return;
    for (const flag of ['--no-assume-unchanged', '--no-skip-worktree']) {
      await git(at, ['update-index', flag, '-z', '--stdin'], { input: terminated(overlooked) });
    }
  }
}
