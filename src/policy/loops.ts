import { createHash } from 'node:crypto';

const LIMIT = 5;

/** Watches one job's tool calls. The function gives a reason to stop once a call has repeated itself for too long. */
export function repeatWatch(): (name: string, input: unknown, result: unknown) => string | undefined {
  let [last, count] = ['', 0];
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
  readonly #streaks = new Map<string, { count: number; reason: string }>();

  report(agent: string, reason?: string): void {
    if (reason === undefined) this.#streaks.delete(agent);
    else this.#streaks.set(agent, { count: (this.#streaks.get(agent)?.count ?? 0) + 1, reason });
  }

  refusal(agent: string): string | undefined {
    const streak = this.#streaks.get(agent);
    if (!streak || streak.count < LIMIT) return undefined;
    return `agent ${agent} has failed ${LIMIT} times running (${streak.reason}); put that right and resume`;
  }
}

export interface Dispatch {
  agent: string;
  task: string;
}

export function ancestorRefusal(ancestors: Dispatch[], { agent, task }: Dispatch): string | undefined {
  if (!ancestors.some((ancestor) => ancestor.agent === agent && ancestor.task.trim() === task.trim())) return undefined;
  return `it is in a loop: agent ${agent} is already working on this very task; dispatch a smaller part of it`;
}
