/** Makes absolute paths that lead into a checkout lead into its copy. Paths are raw. */
import { readlinkSync, realpathSync, symlinkSync, unlinkSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isInside } from '../core/files.ts';
import { ifReadable, rewrite, stat, textIn } from './disk.ts';
import { bytes } from './git.ts';

/** The files in which installers write where the project is: launchers, activation scripts and editable installs. */
const INSTALLED =
  /\/\.?bin\/[^/]+$|\.(pth|egg-link)$|\/(__editable__[^/]*\.py|_[^/]*_editable[^/]*\.py|pyvenv\.cfg|direct_url\.json)$/;
const LARGEST_SCRIPT = 256 * 1024;

export const linkText = (link: string): string | undefined =>
  stat(link)?.isSymbolicLink() ? readlinkSync(bytes(link), 'latin1') : undefined;

/** Resolves the links above `path`, which need not exist. */
function withRealFolder(path: string): string {
  const folder = dirname(path);
  if (folder === path) return path;
  const real = ifReadable(() => realpathSync.native(bytes(folder), 'latin1'));
  return join(real ?? withRealFolder(folder), basename(path));
}

export class Repointer {
  private readonly mention: RegExp;

  constructor(
    private readonly from: string[],
    private readonly to: string,
    /** Links into this folder are meant to reach the checkout. */
    private readonly doors?: string,
  ) {
    const roots = from.map((root) => root.replace(/[^\w/]/g, '\\$&')).join('|');
    this.mention = new RegExp(`(?<=^|file://|[\\s"'\`=:!(,>[]|-[IL])(?:${roots})(?=$|[\\s"'\`/:;),<\\]])`, 'g');
  }

  /** Gives what a link with this text should say in the copy. */
  target(text: string): string {
    if (!text.startsWith('/') || (this.doors && isInside(this.doors, text))) return text;
    for (const path of [text, withRealFolder(text)]) {
      const root = this.from.find((root) => isInside(root, path));
      if (root) return join(this.to, relative(root, path));
    }
    return text;
  }

  text(text: string): string {
    return text.replace(this.mention, () => this.to);
  }

  /** In source code a path as short as `/app` may be a route, so it counts only if it goes on to a file or a folder. */
  source(text: string): string {
    return text.replace(this.mention, (root: string, at: number) => {
      if (dirname(root) !== '/') return this.to;
      const [below] = /^\/[\w.-]+/.exec(text.slice(at + root.length)) ?? [];
      return below && stat(this.to + below) ? this.to : root;
    });
  }

  /** Gives the link's new text, if it needed one. */
  link(link: string): string | undefined {
    const text = linkText(link);
    const target = text && this.target(text);
    if (!target || target === text) return;
    unlinkSync(bytes(link));
    symlinkSync(bytes(target), bytes(link));
    return target;
  }

  /** Rewrites a file of a dependency folder, if it is of a kind that names the project. */
  installed(file: string): void {
    const old = INSTALLED.test(file) ? textIn(file, LARGEST_SCRIPT) : undefined;
    const text = old && this.text(old);
    if (text && text !== old) rewrite(file, text);
  }
}
