/** Finds descendants that left their process group, by a mark that they inherit in their environment. */
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const TREE = 'PANCODE_TREE';

/** Gives the value of `PANCODE_TREE` for a process that also belongs to the tree `mark`. */
export const marked = (value: string | undefined, mark: string): string => `${value ?? ''}<${mark}>`;

/** The processes that this one started and has not seen end. Each is the root of another tree. */
export const children = new Set<number>();

export function kill(pid: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}

/** Waits until no process is left in a group, for at most `ms`. */
export async function groupEnded(leader: number, ms: number): Promise<void> {
  for (const end = performance.now() + ms; performance.now() < end; await sleep(5)) {
    try {
      process.kill(-leader, 0);
    } catch {
      return;
    }
  }
}

function environmentOf(pid: number): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/environ`, 'latin1');
  } catch {
    return undefined;
  }
}

/** Ids are given out in order, so the descendants of a young process have the few ids after its own. */
function candidates(young?: number): number[] {
  const count = young ? Number(readFileSync('/proc/loadavg', 'latin1').split(' ')[4]) - young : -1;
  if (young && count >= 0 && count < 64) return Array.from({ length: count }, (_, index) => young + index + 1);
  return readdirSync('/proc').map(Number).filter(Boolean);
}

function environments(young?: number): [pid: number, environment: string | undefined][] {
  if (process.platform === 'linux') {
    return candidates(young)
      .filter((pid) => !children.has(pid))
      .map((pid) => [pid, environmentOf(pid)]);
  }
  const { stdout } = spawnSync('ps', ['-axEww', '-o', 'pid=,command='], { encoding: 'latin1', maxBuffer: 2 ** 28 });
  return (stdout ?? '').split('\n').map((line) => [Number.parseInt(line, 10), line]);
}

/** Kills every process that carries `mark`, and waits for them to go. `young` is its root, if under a second old. */
export async function endTree(mark: string, young?: number): Promise<void> {
  for (let round = 0; round < 200; round++) {
    const all = environments(young);
    const found = all.filter(([pid, environment]) => pid !== process.pid && environment?.includes(`<${mark}>`));
    // A process in the middle of an exec shows no environment for a moment.
    const unsure = round === 0 && all.some(([, environment]) => environment === '');
    if (found.length === 0 && !unsure) return;
    for (const [pid] of found) kill(pid);
    await sleep(2);
  }
}

/** Makes one pass and does not wait, for a runner that must exit now. */
export function endTreeNow(mark: string): void {
  for (const pid of children) kill(-pid);
  void endTree(mark);
}
