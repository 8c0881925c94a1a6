import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync, utimes, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { identityOf } from '../process/identity.ts';

const STALE = 20_000;
const HOST = encodeURIComponent(hostname());

const nameOf = (pid: number): string => `${pid}@${encodeURIComponent(identityOf(pid) ?? '')}@${HOST}`;

/** Names this process, for `hasEnded`. */
export const OWNER = nameOf(process.pid);

/** Of a process on another machine, this cannot be known. */
export function hasEnded(owner: string): boolean {
  const [pid, , host] = owner.split('@');
  return host === HOST && !owner.startsWith(nameOf(Number(pid)));
}

/** True of a file system that this process may only read. */
export const isReadOnly = (error: unknown): boolean =>
  ['EROFS', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '');

function isLive(folder: string, name: string): boolean {
  const touched = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs;
  if (touched === undefined) return false;
  if (!hasEnded(name) && Date.now() - touched < STALE) return true;
  rmSync(join(folder, name), { force: true });
  return false;
}

/**
 * Runs `work` while no other process does. Each puts a claim in `folder`, and steps back if it then sees another.
 * Unlike a lock that can only time out, the claim of a process that was killed is void at once.
 */
export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const name = `${OWNER}@${randomUUID()}`;
  const claim = join(folder, name);
  for (;;) {
    try {
      mkdirSync(folder, { recursive: true });
      writeFileSync(claim, '');
    } catch (error) {
      if (isReadOnly(error)) return work();
      throw error;
    }
    if (!readdirSync(folder).some((other) => other !== name && isLive(folder, other))) break;
    rmSync(claim, { force: true });
    await sleep(5 + Math.random() * 20);
  }
  const heartbeat = setInterval(() => utimes(claim, new Date(), new Date(), () => {}), STALE / 10);
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    rmSync(claim, { force: true });
  }
}
