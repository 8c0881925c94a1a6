/**
 * Source code or a tool's settings may name the user's checkout by its whole path. With no mount to lead that to the
 * worktree, a check would test the user's code. So such files name the worktree while it runs. Paths are raw.
 */
import { inRealFolders, rewrite, textIn } from './disk.ts';
import { type GitLocation, git, records, toRaw } from './git.ts';
import { Repointer } from './repoint.ts';
import { edits } from './trees.ts';

const PROSE = /\.(md|rst|adoc|log)$/i;
const LARGEST = 2 ** 20;

export class Mentions {
  /** One tree is searched whole, and any other only where it differs. */
  private first?: { tree: string; files: Promise<string[]> };

  constructor(private readonly checkout: string) {}

  private async candidates(worktree: GitLocation, tree: string): Promise<string[]> {
    const search = ['grep', '-l', '-z', '-I', '-F', '--no-color', '-e', this.checkout];
    this.first ??= { tree, files: git(worktree, search, { allow: [1] }).then(records) };
    const { tree: base, files } = this.first;
    const changed = base === tree ? [] : await edits(worktree, [{ base, tree }]);
    return [...(await files), ...changed.map(({ path }) => path)];
  }

  /** `worktree` holds `tree`, and copies of the ignored `extras`. Gives a function that puts the files back. */
  async repoint(worktree: GitLocation, tree: string, extras: string[]): Promise<() => void> {
    const root = toRaw(worktree.root);
    const repointer = new Repointer([toRaw(this.checkout)], root);
    const rewritten: { file: string; old: string; text: string }[] = [];
    for (const path of new Set([...(await this.candidates(worktree, tree)), ...extras])) {
      const file = `${root}/${path}`;
      const old = PROSE.test(path) || !inRealFolders(root, path) ? undefined : textIn(file, LARGEST);
      const text = old && repointer.source(old);
      if (!old || !text || text === old) continue;
      rewrite(file, text);
      rewritten.push({ file, old, text });
    }
    return () => {
      for (const { file, old, text } of rewritten) if (textIn(file, Infinity) === text) rewrite(file, old);
    };
  }
}
