import { appendFileSync, existsSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { identityOf } from '../process/identity.ts';

// The lock is a file of claims and releases that only grows, and the first claim of a live process holds it.
// Nothing is ever taken over or removed, so two processes that find a dead holder cannot both replace it.

export interface Holder {
  claim: string;
  pid: number;
  identity: string;
}

export const isAlive = ({ pid, identity }: Holder): boolean => identityOf(pid) === identity;

/** The live process that has this run. A claim names its folder's inode, so in a copy it counts for nothing. */
export function holderOf(dir: string): Holder | undefined {
  const file = join(dir, 'lock');
  if (!existsSync(file)) return undefined;
  const lines = readFileSync(file, 'utf8').split('\n');
  const folder = String(statSync(dir).ino);
  return lines
    .map((line) => line.split(' '))
    .filter(([verb, claim, inode]) => verb === 'claim' && inode === folder && !lines.includes(`release ${claim}`))
    .map(([, claim = '', , pid, identity = '']) => ({ claim, pid: Number(pid), identity }))
    .find(isAlive);
}

/** Takes the run for this process, and gives the function that lets it go. */
export function lock(dir: string): () => void {
  const claim = Math.random().toString(36).slice(2);
  const write = (line: string) => appendFileSync(join(dir, 'lock'), `\n${line}\n`, { mode: 0o600 });
  const release = () => write(`release ${claim}`);
  write(`claim ${claim} ${statSync(dir).ino} ${process.pid} ${identityOf(process.pid)}`);
  const holder = holderOf(dir);
  if (!holder || holder.claim === claim) return release;
  release();
  const id = basename(dir);
  throw new UserError(`run ${id} is already running, in process ${holder.pid}. To end it: pancode stoprun ${id}`);
}
