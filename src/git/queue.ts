/**
 * The queue through which changes land in a checkout.
 *
 * - Landings that wait together are merged in order and checked once, as a group. A group that fails is split in two,
 *   so a landing fails only on its own account.
 * - A merged tree is applied only when it has passed the check of every landing in it. Checks run while the checkout is
 *   free, so if it has moved meanwhile the group is merged and checked again; `stillPasses` has the one exception.
 * - `record` is called before any file is touched.
 * - Every landing ends exactly once, and none is withdrawn while it is being merged or checked.
 */
import type { Access } from './access.ts';
import { edits } from './trees.ts';
import type { Change, Landed, Landing, Repo } from './types.ts';

/** How often a group is merged again because the checkout moved under it. */
const ROUNDS = 8;

interface LandingRequest extends Landing {
  /** It is being merged or verified, and cannot be withdrawn until that is over. */
  busy?: boolean;
  ended?: boolean;
  end(result: Landed | Promise<never>): void;
}

/** Landings that are tried together. */
interface Group {
  requests: LandingRequest[];
  /** The checkout's tree when they last passed their checks. */
  passedOn?: string;
  /** The files that have changed under a check. */
  volatile: Set<string>;
}

type Conflict = Extract<Landed, { status: 'conflict' }>;
type Unverified = { status: 'verify'; change: Change; checks: NonNullable<Landing['verify']>[] };

const conflict = (files: string[], reason: string): Conflict => ({ status: 'conflict', files, reason });

/** Gives the distinct checks of these landings that `tree` has yet to pass. */
function checksFor(requests: LandingRequest[], tree: string): Unverified['checks'] {
  const checks = new Map(requests.flatMap(({ verify }) => (verify ? [[verify.key, verify]] : [])));
  for (const { change, verify } of requests) {
    if (verify && change.tree === tree) checks.delete(verify.key);
  }
  return [...checks.values()];
}

export class Queue {
  private waiting: LandingRequest[] = [];
  private draining = false;

  constructor(
    private readonly repo: Repo,
    private readonly access: Access,
  ) {}

  async land(landing: Landing): Promise<Landed> {
    const { change, signal } = landing;
    if (change.base === change.tree) return { status: 'landed' };
    if (signal?.aborted) return { status: 'withdrawn' };
    return new Promise((resolve) => {
      const withdraw = () => {
        if (!request.busy) request.end({ status: 'withdrawn' });
      };
      const request: LandingRequest = {
        ...landing,
        end(result) {
          request.ended = true;
          signal?.removeEventListener('abort', withdraw);
          resolve(result);
        },
      };
      signal?.addEventListener('abort', withdraw);
      this.waiting.push(request);
      if (!this.draining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (this.waiting.length > 0) await this.settle(this.waiting.splice(0), true);
    this.draining = false;
  }

  /** Ends each of these landings, or sends it back to wait. Later ones may join an `open` group until it is merged. */
  private async settle(requests: LandingRequest[], open = false): Promise<void> {
    const group: Group = { requests, volatile: new Set() };
    let failure: Conflict | undefined;
    try {
      for (let round = 1; !failure && group.requests.length > 0; round++) {
        const next = await this.access.exclusive((current) => {
          if (open && round === 1) group.requests.push(...this.waiting.splice(0));
          return this.attempt(group, current);
        });
        if (next?.status === 'conflict') failure = next;
        else if (round === ROUNDS) failure = conflict([], 'the workspace kept changing while this was being merged');
        else if (next) failure = await this.verify(group, next);
        // A check that was stopped says nothing about the others.
        if (this.pause(group.requests) && round < ROUNDS) failure = undefined;
        group.requests = group.requests.filter(({ ended }) => !ended);
      }
    } catch (error) {
      const unended = group.requests.splice(0).filter(({ ended }) => !ended);
      for (const request of unended) request.end(Promise.reject(error));
    }
    const [first, second] = group.requests;
    if (failure && !second) first?.end(failure);
    if (!second) return;
    const half = Math.ceil(group.requests.length / 2);
    await this.settle(group.requests.slice(0, half));
    await this.settle(group.requests.slice(half));
  }

  /** Lets these be withdrawn again. Gives true if one was waiting for that. */
  private pause(requests: LandingRequest[]): boolean {
    for (const request of requests) request.busy = false;
    const stopped = requests.filter(({ ended, signal }) => !ended && signal?.aborted);
    for (const request of stopped) request.end({ status: 'withdrawn' });
    return stopped.length > 0;
  }

  private async verify(group: Group, { change, checks }: Unverified): Promise<Conflict | undefined> {
    const results = await Promise.allSettled(checks.map((check) => check.run(change.tree)));
    if (group.requests.some(({ signal }) => signal?.aborted)) return;
    for (const result of results) {
      if (result.status === 'rejected') throw result.reason;
      if (result.value !== undefined) return conflict([], `verify fails on the merged workspace: ${result.value}`);
    }
    group.passedOn = change.base;
  }

  /** Merges the group into `current`, and applies it unless there is more to do first. */
  private async attempt(group: Group, current: string): Promise<Conflict | Unverified | undefined> {
    const merges = await this.fold(group, current);
    const change = { base: current, tree: merges.at(-1)?.tree ?? current };
    const checks = checksFor(group.requests, change.tree);
    if (checks.length > 0 && !(await this.stillPasses(group, change))) return { status: 'verify', change, checks };

    const moves = change.tree !== current;
    const files = moves ? await this.access.files.obstacles(change) : [];
    if (files.length > 0) return conflict(files, `an ignored file is in the way: ${files.join(', ')}`);
    const made = merges.filter(({ base, tree }) => base !== tree);
    for (const { request, base, tree } of made) request.record({ base, tree });
    if (!moves || (await this.access.apply(change))) {
      for (const { request } of merges) request.end({ status: 'landed' });
    } else {
      for (const { request, base, tree } of made.reverse()) request.record({ base: tree, tree: base }, true);
    }
  }

  /** Merges one after another, and leaves in the group those that fit. */
  private async fold(group: Group, current: string): Promise<(Change & { request: LandingRequest })[]> {
    const merges: (Change & { request: LandingRequest })[] = [];
    const before = group.requests.length;
    for (const request of group.requests) {
      if (request.ended) continue;
      request.busy = true;
      const base = merges.at(-1)?.tree ?? current;
      const merged = await this.repo.merge(request.change, base).catch((error) => request.end(Promise.reject(error)));
      if (!merged) continue;
      const { tree, conflicts } = merged;
      if (conflicts.length === 0) merges.push({ request, base, tree });
      else if (base === current) request.end(conflict(conflicts, `conflict in ${conflicts.join(', ')}`));
      else {
        // What it conflicts with may yet fail to land.
        this.pause([request]);
        this.waiting.push(request);
      }
    }
    group.requests = merges.map(({ request }) => request);
    if (merges.length < before) group.passedOn = undefined;
    return merges;
  }

  /**
   * Whether the last checks still count. A file that changes under one check after another, such as a log, would hold
   * the landing back for ever; so, unless the landing touches it, its edits are taken to come after the landing.
   */
  private async stillPasses(group: Group, change: Change): Promise<boolean> {
    const { passedOn, volatile } = group;
    group.passedOn = undefined;
    if (!passedOn || passedOn === change.base) return Boolean(passedOn);
    const paths = async (of: Change) => (await edits(this.repo.location, [of])).map(({ path }) => path);
    const [moved, touched] = await Promise.all([paths({ base: passedOn, tree: change.base }), paths(change)]);
    const excused = moved.every((path) => volatile.has(path) && !touched.includes(path));
    for (const path of moved) volatile.add(path);
    return excused;
  }
}
