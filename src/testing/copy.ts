/** A throw-away copy of a project as it is now. */
import { constants, cpSync, existsSync, mkdirSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { isInside, statOf } from '../core/files.ts';
import { CONFIG, gitEnv, parents } from '../git/git.ts';
import { provide } from '../git/provide.ts';
import { exec } from '../process/exec.ts';

const LEFT_OUT = /(^|\/)(\.git|\.pancode\/(runs|cache))$/;

export async function gitIn(cwd: string, args: string[], input?: Buffer): Promise<Buffer> {
  const config = [...CONFIG, 'clone.defaultRemoteName=origin'].flatMap((setting) => ['-c', setting]);
  const { code, stdout, stderr } = await exec('git', [...config, ...args], { cwd, env: gitEnv(), input });
  if (code !== 0) throw new UserError(`git ${args[0]} failed in ${cwd}: ${stderr.trim()}`);
  return stdout;
}

/** Copies files and folders. A link into the project leads into the copy. `folders` gains those that hold a file. */
function copyPaths(from: string, to: string, paths: string[], folders = new Set<string>()): void {
  const filter = (source: string, target: string): boolean => {
    const stat = statOf(source);
    const path = relative(from, source);
    if (!stat || LEFT_OUT.test(path)) return false;
    if (stat.isDirectory()) return !/(^|\/)node_modules$/.test(path);
    for (const folder of parents(path)) folders.add(folder);
    if (statOf(target)) return false;
    if (!stat.isSymbolicLink()) return stat.isFile();
    const text = readlinkSync(source);
    const leads = resolve(dirname(source), text);
    const inside = isInside(from, leads);
    mkdirSync(dirname(target), { recursive: true });
    symlinkSync(inside ? (text.startsWith('/') ? join(to, relative(from, leads)) : text) : leads, target);
    return false;
  };
  const options = { recursive: true, mode: constants.COPYFILE_FICLONE, filter };
  for (const path of paths) if (statOf(join(from, path))) cpSync(join(from, path), join(to, path), options);
}

/** Gives the copy a repository of its own, with the same refs, HEAD and index, and no remote. Gives the files. */
async function copyRepository(from: string, to: string): Promise<string[]> {
  await gitIn(from, ['clone', '--quiet', '--mirror', '--shared', '--template=', '.', `${to}/.git`]);
  await gitIn(to, ['config', '--remove-section', 'remote.origin']);
  const settings = { 'core.bare': 'false', 'user.name': 'pancode', 'user.email': 'pancode@localhost' };
  for (const setting of Object.entries({ ...settings, 'commit.gpgSign': 'false' }))
    await gitIn(to, ['config', ...setting]);
  await gitIn(to, ['update-index', '-z', '--index-info'], await gitIn(from, ['ls-files', '-z', '--stage']));
  const where = ['rev-parse', '--path-format=absolute', '--git-path', 'objects', '--git-path', 'info/exclude'];
  const [objects, excludes = ''] = (await gitIn(from, where)).toString().split('\n');
  // A shallow repository is never shared, and a clone of it lacks what is only staged.
  writeFileSync(join(to, '.git/objects/info/alternates'), `${objects}\n`);
  if (existsSync(excludes)) cpSync(excludes, join(to, '.git/info/exclude'));
  const files = await gitIn(from, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  return files.toString().split('\0').slice(0, -1);
}

/** What git ignores is left out, but for the settings of `project` and links to installed packages. */
export async function copyProject(from: string, to: string, project: string): Promise<void> {
  const settings = ['.pancode', '.claude/agents'].map((name) => relative(from, join(project, name)));
  const folders = new Set<string>();
  copyPaths(
    from,
    to,
    existsSync(join(from, '.git')) ? [...(await copyRepository(from, to)), ...settings] : ['.'],
    folders,
  );
  await provide({ from, to, prefix: '', folders: [...folders] }, { link: [], copy: [], writable: [] });
}
