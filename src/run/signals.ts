import { setMaxListeners } from 'node:events';
import type { Done } from './types.ts';

/** A signal that follows `parent` and can also be aborted alone. Its reason is the outcome of whatever it ends. */
export function childSignal(parent?: AbortSignal): { signal: AbortSignal; abort(outcome: Done): void; close(): void } {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const follow = (): void => controller.abort(parent?.reason);
  if (parent?.aborted) follow();
  parent?.addEventListener('abort', follow);
  return {
    signal: controller.signal,
    abort: (outcome) => controller.abort(outcome),
    close: () => parent?.removeEventListener('abort', follow),
  };
}

/** The outcome of a step that `signal` has ended. A caller's own signal has a reason of another kind. */
export const interruption = ({ reason }: AbortSignal): Done =>
  typeof reason?.status === 'string' ? { ...reason } : { status: 'stopped', reason: 'the run was stopped' };
