import { setMaxListeners } from 'node:events';
import { type Problem, stopped } from './verdict.ts';

/** The reason of a signal that pancode aborted: how the steps that it cuts short end. */
class Interruption {
  constructor(readonly problem: Problem) {}
}

/** One listener serves all that follow a signal, since adding thousands takes quadratic time. */
const followers = new WeakMap<AbortSignal, Set<AbortController>>();

function followersOf(signal: AbortSignal): Set<AbortController> {
  const known = followers.get(signal);
  if (known) return known;
  const controllers = new Set<AbortController>();
  followers.set(signal, controllers);
  signal.addEventListener('abort', () => {
    for (const controller of controllers) controller.abort(signal.reason);
  });
  return controllers;
}

export interface Stopper {
  signal: AbortSignal;
  stop(problem: Problem): void;
  /** Ends its tie to the parent. */
  close(): void;
}

/** A signal that follows `parent`, and can also be aborted alone. */
export function stopper(parent?: AbortSignal): Stopper {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  if (parent?.aborted) controller.abort(parent.reason);
  const siblings = parent && followersOf(parent).add(controller);
  return {
    signal: controller.signal,
    stop: (problem) => controller.abort(new Interruption(problem)),
    close: () => siblings?.delete(controller),
  };
}

/** How a step ends once `signal` is aborted. A caller's own signal may have any reason. */
export const interruptionOf = ({ reason }: AbortSignal): Problem =>
  reason instanceof Interruption ? reason.problem : stopped('the run was stopped');
