import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';

function fromProc(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // The program's name comes first, in brackets, and may hold spaces and brackets itself.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (fields[0] === 'Z' || fields[0] === 'X') return undefined;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}:${fields[19]}`;
  } catch {
    return undefined;
  }
}

function fromPs(pid: number): string | undefined {
  const env = { PATH: '/bin:/usr/bin', LC_ALL: 'C', TZ: 'UTC' };
  const line = spawnSync('ps', ['-o', 'stat=', '-o', 'lstart=', '-p', String(pid)], { env, encoding: 'utf8' }).stdout;
  const [state, ...started] = (line ?? '').trim().split(/\s+/);
  return state && !state.startsWith('Z') ? started.join('-') : undefined;
}

/** Tells a process from any other that has had, or will have, its id. A dead one or a zombie has none. */
export const identityOf = (pid: number): string | undefined =>
  process.platform === 'linux' ? fromProc(pid) : fromPs(pid);

const HOST = encodeURIComponent(hostname());
const nameOf = (pid: number): string => `${pid}@${encodeURIComponent(identityOf(pid) ?? '')}@${HOST}`;
let ownName: string | undefined;

/** Names this process, as `PID@IDENTITY@HOST`, in a form that suits a file's name. */
export const processName = (): string => (ownName ??= nameOf(process.pid));

/** Whether the process whose name starts `text` has ended. Of one on another machine, this cannot be known. */
export function hasEnded(text: string): boolean {
  const [pid, , host] = text.split('@');
  return host === HOST && !text.startsWith(nameOf(Number(pid)));
}
