/**
 * Ctrl-Z, and time that leaves it out. Its invariants are these:
 *
 * - Jobs lead process groups of their own, which the terminal does not signal. So they are stopped here, before this
 *   process is, and go on after it does.
 * - A nested run is stopped with no warning. It learns of that from SIGCONT, and how long it was from a missed tick.
 * - `awake` stands still for as long as this process was stopped, once SIGCONT has been handled.
 */
import { PROCESS_MARK, suspendTree } from './tree.ts';

const TICK_MS = 100;
/** How long SIGCONT may take to be handled. */
const SIGNAL_MS = 250;
/** A process that is always busy would otherwise never meet a deadline. */
const MOST_DOUBTS = 3;
const LONGEST_TIMER = 2 ** 31 - 1;

const listeners = new Set<(ms: number) => void>();
let ticker: NodeJS.Timeout | undefined;
let lastTick = 0;
/** The last time that ticks were missed, which may have been a suspension or only a busy moment. */
let gap: { ms: number; until: number } | undefined;
let suspended = 0;

/** Milliseconds, as `performance.now()` gives them, less those for which this process was suspended. */
export const awake = (): number => performance.now() - suspended;

function tick(): void {
  const now = performance.now();
  if (ticker && now - lastTick > 2 * TICK_MS) {
    const unexplained = gap && gap.until > lastTick ? gap.ms : 0;
    gap = { ms: Math.max(now - lastTick, unexplained), until: now + SIGNAL_MS };
  }
  lastTick = now;
}

/** Gives how long SIGCONT may yet take to explain a gap. A timer that fell due in a suspension fires ahead of it. */
function doubt(): number {
  tick();
  return Math.max(0, (gap?.until ?? 0) - lastTick);
}

/** Calls `expire` after `ms` of `clock`, which never runs faster than time does. Gives a function that cancels it. */
export function after(ms: number, expire: () => void, clock = awake): () => void {
  const due = clock() + ms;
  let timer: NodeJS.Timeout | undefined;
  let doubts = 0;
  const check = (): void => {
    const left = due - clock();
    doubts = 0;
    if (left <= 0) expire();
    else timer = setTimeout(checkOnceSure, Math.min(left, LONGEST_TIMER));
  };
  const checkOnceSure = (): void => {
    const wait = doubt();
    if (wait > 0 && doubts++ < MOST_DOUBTS) timer = setTimeout(checkOnceSure, wait);
    else check();
  };
  check();
  return () => clearTimeout(timer);
}

function wake(ms: number): void {
  gap = undefined;
  lastTick = performance.now();
  suspended += ms;
  for (const listener of listeners) listener(Math.round(ms));
}

function onContinue(): void {
  if (doubt() > 0 && gap) wake(gap.ms);
}

/** Node gives the signal's `number` only if the signal was sent, and not if it was emitted for a key that was read. */
function onCtrlZ(_name: string, number?: number): void {
  // A program that uses the library may have a handler of its own, and raise the signal again when it is ready.
  if (process.listenerCount('SIGTSTP') > 1) return;
  const began = performance.now();
  const resume = suspendTree(PROCESS_MARK);
  // With no listener the signal does what it always does, and `kill` returns at `fg` or `bg`.
  process.off('SIGTSTP', onCtrlZ);
  // A key has stopped nothing else in this group, such as an `npx` that the shell waits for.
  process.kill(number ? process.pid : 0, 'SIGTSTP');
  process.prependListener('SIGTSTP', onCtrlZ);
  resume();
  wake(performance.now() - began);
}

/** Makes Ctrl-Z reach every job, until the function that it gives is called. `listener` hears how long each stop was. */
export function watchSuspension(listener: (ms: number) => void = () => {}): () => void {
  if (listeners.size === 0) {
    lastTick = performance.now();
    ticker = setInterval(tick, TICK_MS).unref();
    process.prependListener('SIGTSTP', onCtrlZ).on('SIGCONT', onContinue);
  }
  listeners.add(listener);
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(ticker);
    ticker = undefined;
    process.off('SIGTSTP', onCtrlZ).off('SIGCONT', onContinue);
  };
}
