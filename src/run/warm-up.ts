/**
 * A provider's cache can be read only once the reply to the request that wrote it has begun. So of the jobs whose
 * prompts begin alike, one goes first and the others wait for that reply.
 */
import { addAbortListener } from 'node:events';
import { hash } from '../plan/fingerprint.ts';
import type { AgentJob } from '../runtimes/types.ts';
import type { Run } from './run.ts';

const LONGEST_WAIT = 10_000;
/** Anthropic drops an entry that has gone unread for this long. */
const CACHE_LIFE = 300_000;
/** Providers cache no prefix under 1,024 tokens, which is about this many characters. */
const SHORTEST_PREFIX = 4000;
/** Only these put what is shared ahead of all that is the job's own, and say when a reply begins. */
const RUNTIMES = ['api', 'claude'];

/** What a job reports to those that may be waiting for it. */
export interface WarmUp {
  replying(): void;
  /** It has ended or run into trouble, so it is not worth waiting for. */
  release(): void;
}

/** The start that some jobs' prompts have in common. */
class Prefix {
  #lastReply: number | undefined;
  #released = false;
  #endWait = (): void => {};
  readonly #waitOver = new Promise<void>((resolve) => {
    this.#endWait = resolve;
  });
  readonly #timer = setTimeout(this.#endWait, LONGEST_WAIT);

  /** It is not in the cache, and no job is about to put it there. */
  get isCold(): boolean {
    return this.#lastReply === undefined ? this.#released : Date.now() - this.#lastReply > CACHE_LIFE;
  }

  replying = (): void => {
    this.#lastReply = Date.now();
    this.#endWait();
  };

  release = (): void => {
    this.#released = true;
    clearTimeout(this.#timer);
    this.#endWait();
  };

  wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const listener = addAbortListener(signal, () => resolve());
      this.#waitOver.then(resolve).then(() => listener[Symbol.dispose]());
    });
  }
}

const prefixesByRun = new WeakMap<Run, Map<string, Prefix>>();

function prefixKey({ agent, shared = '' }: AgentJob): string | undefined {
  const { runtime, model, effort, instructions = '', tools, readonly, mcp } = agent;
  if (!RUNTIMES.includes(runtime) || instructions.length + shared.length < SHORTEST_PREFIX) return undefined;
  return hash(runtime, model, effort, tools, readonly, mcp, instructions, shared);
}

/** Waits until the job may start. Gives nothing if it neither waits nor is waited for. */
export async function joinWarmUp(run: Run, job: AgentJob, signal: AbortSignal): Promise<WarmUp | undefined> {
  // A worker reports only when its job has ended.
  const key = run.state.scripted || run.resources.remote ? undefined : prefixKey(job);
  if (key === undefined) return undefined;
  const prefixes = prefixesByRun.get(run) ?? new Map<string, Prefix>();
  const known = prefixes.get(key);
  if (known && !known.isCold) {
    await known.wait(signal);
    return { replying: known.replying, release() {} };
  }
  const prefix = new Prefix();
  prefixesByRun.set(run, prefixes.set(key, prefix));
  return prefix;
}
