/** The providers that cannot work just now: their quota is spent, their login is dead, or they stay down. */
import type { Problem } from '../core/verdict.ts';
import type { AgentJob } from '../runtimes/types.ts';

/** How soon one is tried again that has not said when it will be back. */
const RETRY_MS = { down: 60_000, quota: 300_000, auth: 300_000 };
/** A reset that is said to be over already is given a second, then two, and so on up to this. */
const LONGEST_GRACE_MS = 60_000;

export const isOutage = (cause: string | undefined): cause is keyof typeof RETRY_MS =>
  cause !== undefined && Object.hasOwn(RETRY_MS, cause);

export interface Outage {
  problem: Problem;
  /** When it is worth trying again, in milliseconds since 1970. */
  until: number;
}

/** Variables of such names may lead to another account. */
const ACCOUNT = /KEY|TOKEN|URL|HOME|PROFILE|CONFIG|_USE_/;

/** A quota may be one model's. */
function keyOf({ agent: { runtime, model, command }, providers, env }: AgentJob): string {
  return JSON.stringify([
    runtime,
    model,
    command,
    providers,
    Object.entries(env).filter(([name]) => ACCOUNT.test(name)),
  ]);
}

export class Outages {
  readonly #known = new Map<string, Outage & { grace: number }>();

  of(job: AgentJob): Outage | undefined {
    const outage = this.#known.get(keyOf(job));
    return outage && outage.until > Date.now() ? outage : undefined;
  }

  /** Gives true if that is news. Jobs that were under way together meet the same outage. */
  note(job: AgentJob, problem: Problem & { cause: keyof typeof RETRY_MS }): boolean {
    const known = this.of(job);
    if (known && (known.problem.resetsAt ?? 0) >= (problem.resetsAt ?? 0)) return false;
    const grace = Math.min((this.#known.get(keyOf(job))?.grace ?? 500) * 2, LONGEST_GRACE_MS);
    const said = problem.resetsAt ?? Date.now() + RETRY_MS[problem.cause];
    this.#known.set(keyOf(job), { problem, grace, until: said > Date.now() ? said : Date.now() + grace });
    return !known;
  }
}
