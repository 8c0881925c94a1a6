/** Stops agents that go round in circles. */
import { createHash } from 'node:crypto';
import type { Verdict } from '../core/verdict.ts';
import type { Agent } from '../plan/types.ts';

const LIMIT = 5;

/** Watches one job's tool calls. The function gives a reason to stop once a call has repeated itself for too long. */
export function repeatWatch(): (name: string, input: unknown, result: unknown) => string | undefined {
  let last = '';
  let count = 0;
  return (name, input, result) => {
    const call = createHash('sha256')
      .update(JSON.stringify([name, input, result]))
      .digest('hex');
    count = call === last ? count + 1 : 1;
    last = call;
    if (count < LIMIT) return undefined;
    return `it is in a loop: the same ${name} call gave the same result ${LIMIT} times running; make the task clearer, or try another model`;
  };
}

/** Each agent's runtime errors since its last answer. */
export class ErrorStreaks {
  /** By all of an agent's definition, where it was written included: different agents may have one name, or none. */
  readonly #streaks = new Map<string, { count: number; reason: string }>();

  report(agent: Agent, verdict: Verdict): void {
    if (verdict.status === 'succeeded' && this.#streaks.size > 0) this.#streaks.delete(JSON.stringify(agent));
    if (verdict.status !== 'failed' || (verdict.cause !== 'job' && verdict.cause !== 'down')) return;
    const key = JSON.stringify(agent);
    this.#streaks.set(key, { count: (this.#streaks.get(key)?.count ?? 0) + 1, reason: verdict.reason });
  }

  refusal(agent: Agent): string | undefined {
    const streak = this.#streaks.size > 0 ? this.#streaks.get(JSON.stringify(agent)) : undefined;
    if (!streak || streak.count < LIMIT) return undefined;
    return `agent ${agent.name} has failed ${LIMIT} times running (${streak.reason}); put that right and resume`;
  }
}
