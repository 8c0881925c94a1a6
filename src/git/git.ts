import { exec } from '../process/exec.ts';

/** Where git is to work. It is told, and never looks: what it would find in a worktree, an agent could have written. */
export interface Place {
  root: string;
  gitDir: string;
  index?: string;
}

interface Call {
  input?: string;
  config?: string[];
  env?: Record<string, string>;
  /** Exit codes besides 0 that are answers, not failures. */
  allow?: number[];
  /** Warnings that are failures. */
  fatal?: RegExp;
}

export const CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.untrackedCache=false',
  'core.splitIndex=false',
  'core.ignoreStat=false',
  'core.safecrlf=false',
  'index.sparse=false',
  'submodule.recurse=false',
  // A remote that has stalled for two minutes is given up on.
  'http.lowSpeedLimit=1',
  'http.lowSpeedTime=120',
];

/** The variables that say how git is installed and set up. The rest point at some repository, as they do in a hook. */
const HARMLESS = /^GIT_(CONFIG_|EXEC_PATH|SSH|SSL_|ASKPASS|LFS_|ATTR_NOSYSTEM|AUTHOR_[NE]|COMMITTER_[NE])/;

export function gitEnv(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_') || HARMLESS.test(name));
  return { ...Object.fromEntries(kept), LANGUAGE: 'en', GIT_TERMINAL_PROMPT: '0', GIT_LITERAL_PATHSPECS: '1' };
}

export class GitError extends Error {}

/** Runs git. File names need not be UTF-8, so its input and output are raw: strings of one character for each byte. */
export async function git(place: Place, args: string[], call: Call = {}): Promise<string> {
  const config = [...CONFIG, ...(call.config ?? [])].flatMap((setting) => ['-c', setting]);
  const { code, stdout, stderr } = await exec('git', [...config, ...args], {
    cwd: place.root,
    env: { ...gitEnv(), GIT_DIR: place.gitDir, GIT_WORK_TREE: place.root, GIT_INDEX_FILE: place.index, ...call.env },
    input: call.input === undefined ? undefined : bytes(call.input),
  });
  if (call.fatal?.test(stderr) || (code !== 0 && !call.allow?.includes(code ?? -1))) {
    throw new GitError(`git ${args[0]} failed in ${place.root}: ${stderr.trim() || `exit ${code}`}`);
  }
  return stdout.toString('latin1');
}

/** For a command that prints one object's name. */
export const gitId = async (...call: Parameters<typeof git>): Promise<string> => (await git(...call)).trim();

export const bytes = (raw: string): Buffer => Buffer.from(raw, 'latin1');
export const toText = (raw: string): string => bytes(raw).toString();
export const toRaw = (text: string): string => Buffer.from(text).toString('latin1');
/** A raw path under `root`, as the file system takes it. */
export const onDisk = (root: string, raw: string): Buffer => bytes(`${toRaw(root)}/${raw}`);

export const records = (output: string): string[] => output.split('\0').slice(0, -1);
export const terminated = (lines: string[]): string => lines.map((line) => `${line}\0`).join('');

/** `a` and `a/b`, for `a/b/c`. */
export const parents = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
