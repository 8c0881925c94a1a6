/**
 * The queue through which changes land in a checkout.
 *
 * - Landings that wait together are merged in order and checked as a group, once for each distinct check. A group that
 *   fails is tried in parts, so a landing fails only on its own account.
 * - A merged tree is applied only when it has passed the check of every landing in it. Checks run while the checkout is
 *   free, so if it has moved meanwhile the group is merged and checked again; `stillPasses` has the one exception.
 * - Groups land in order, but a group's checks start at once, on the tree that those ahead of it will leave if they land.
 *   If they do not, it goes back to wait. Landings whose check is running wait too, and so become the next group.
 * - `record` is called before any file is touched, and again to cancel if none was.
 * - Every landing ends exactly once, and none is withdrawn while it is being merged or checked.
 */
import type { Access } from './access.ts';

import { edits } from './trees.ts';
import type { Change, Landed, Landing, Repo } from './types.ts';
import { WaitingRoom } from './waiting-room.ts';

/** How often a group is merged again because the checkout moved under it. */
const ROUNDS = 8;

interface Request extends Landing {
  /** It is being merged or verified, and cannot be withdrawn until that is over. */
  busy?: boolean;
  ended?: boolean;
  /** How its check failed, or undefined if it passed, by the tree that it was run on. */
  failures: Map<string, unknown>;
  end(result: Landed | Promise<never>): void;
}

/** Landings that are tried together. */
interface Group {
  requests: Request[];
  /** The checkout's tree, and the merge, when they last passed their checks. */
  passed?: Change;
  /** The checkout's tree once they have landed together. */
  landed?: string;
  /** The files that have changed under a check. */
  volatile: Set<string>;
}

/** What the groups in the queue will leave if they all land. */
interface Forecast {
  tree?: string;
  /** Nothing can be foreseen beyond them. */
  closed: boolean;
}

/** How a group ends if it is one landing. `keys` are those of the checks that failed. */
type Setback = { ending: Landed; keys?: string[] };

const groupOf = (requests: Request[]): Group => ({ requests, volatile: new Set() });

const conflict = (files: string[], reason: string): Landed => ({ status: 'conflict', files, reason });

/** Those whose checks passed go first, then those of each check that failed. If that is all of them, they are halved. */
function partsOf(requests: Request[], keys: string[] = []): Request[][] {
  const passing = requests.filter(({ verify }) => !verify || !keys.includes(verify.key));
  const failing = keys.map((key) => requests.filter(({ verify }) => verify?.key === key));
  const parts = [passing, ...failing].filter((part) => part.length > 0);
  const half = Math.ceil(requests.length / 2);
  return parts.length > 1 ? parts : [requests.slice(0, half), requests.slice(half)];
}

export class Queue {
  private readonly room = new WaitingRoom<Request>();
  /** The groups that have left the waiting room and have yet to end, in order. */
  private readonly ahead = new Set<Group>();
  private lastEnded: Promise<void> = Promise.resolve();
  /** Absent once one of them has not landed as foreseen. */
  private forecast?: Forecast;
  private draining = false;

  constructor(
    private readonly repo: Repo,
    private readonly access: Access,
  ) {}

  expect(key: string): () => void {
    return this.room.expect(key);
  }

  async land(landing: Landing): Promise<Landed> {
    const { change, signal } = landing;
    if (change.base === change.tree) return { status: 'landed' };
    if (signal?.aborted) return { status: 'withdrawn' };
    return new Promise((resolve) => {
      const withdraw = () => {
        if (!request.busy) request.end({ status: 'withdrawn' });
      };
      const request: Request = {
        ...landing,
        failures: new Map(),
        end(result) {
          request.ended = true;
          signal?.removeEventListener('abort', withdraw);
          resolve(result);
        },
      };
      signal?.addEventListener('abort', withdraw);
      this.wait(request);
    });
  }

  private wait(...requests: Request[]): void {
    this.room.add(...requests);
    if (!this.draining) void this.drain();
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (!this.room.isEmpty) {
      await this.access.writersDone();
      const group = groupOf(await this.room.take((request) => this.mayGo(request)));
      const changes = group.requests.map(({ change }) => change);
      // A change that cannot be read fails by itself, when its group is settled.
      await this.access.cover(changes, { waiting: true }).catch(() => {});
      await this.send(group);
    }
    this.draining = false;
  }

  private mayGo({ verify }: Request): boolean {
    if (this.ahead.size === 0) return true;
    const sharers = [...this.ahead]
      .flatMap(({ requests }) => requests)
      .filter((one) => one.verify?.key === verify?.key);
    return this.forecast?.closed === false && (!verify || sharers.length === 0);
  }

  /** Starts the group's checks on the tree that it is likely to land on, and settles it when its turn comes. */
  private async send(group: Group): Promise<void> {
    const leads = this.ahead.size === 0;
    if (leads) this.forecast = { closed: !group.requests.some(({ verify }) => verify) };
    const forecast = this.forecast ?? { closed: true };
    // What goes wrong from here on happens again when the group is settled, and is dealt with there.
    const merged = forecast.closed ? undefined : await this.foresee(group, forecast.tree).catch(() => undefined);
    if (merged) forecast.tree = merged.tree;
    else forecast.closed = true;
    const check = async (): Promise<void> => {
      if (merged) await this.verify(group, merged).catch(() => {});
      if (this.pause(group.requests)) group.passed = undefined;
      if (!group.passed) forecast.closed = true;
    };

    this.ahead.add(group);
    this.lastEnded = Promise.all([check(), this.lastEnded]).then(async () => {
      const hasTurn = leads || (merged && this.forecast === forecast);
      if (hasTurn) await this.settle(group);
      if (!merged || group.landed !== merged.tree) this.forecast = undefined;
      this.ahead.delete(group);
      this.wait(...(hasTurn ? [] : group.requests.filter(({ ended }) => !ended)));
    });
  }

  /** Merges the group into `onto`, or with none into the checkout's tree. Gives nothing if it does not all fit. */
  private async foresee({ requests }: Group, onto: string | undefined): Promise<Change | undefined> {
    for (const request of requests) request.busy = true;
    const base = onto ?? (await this.access.snapshot());
    let tree = base;
    for (const { change, ended } of requests) {
      const merged = ended ? undefined : await this.repo.merge(change, tree);
      if (!merged || merged.conflicts.length > 0) return undefined;
      tree = merged.tree;
    }
    return { base, tree };
  }

  /** Ends each of these landings, or sends it back to wait. */
  private async settle(group: Group): Promise<void> {
    let setback: Setback | undefined;
    try {
      for (let round = 1; !setback && group.requests.length > 0; round++) {
        const next = await this.access.exclusive((current) => this.attempt(group, current));
        if (next && 'ending' in next) setback = next;
        else if (round === ROUNDS)
          setback = { ending: conflict([], 'the workspace kept changing while this was being merged') };
        else if (next) setback = await this.verify(group, next);
        // A check that was stopped says nothing about the others.
        if (this.pause(group.requests) && round < ROUNDS) setback = undefined;
        group.requests = group.requests.filter(({ ended }) => !ended);
      }
    } catch (error) {
      const unended = group.requests.splice(0).filter(({ ended }) => !ended);
      for (const request of unended) request.end(Promise.reject(error));
    }
    const [first, second] = group.requests;
    if (setback && !second) first?.end(setback.ending);
    for (const part of second ? partsOf(group.requests, setback?.keys) : []) await this.settle(groupOf(part));
  }

  /** Lets these be withdrawn again. Gives true if one was waiting for that. */
  private pause(requests: Request[]): boolean {
    for (const request of requests) request.busy = false;
    const stopped = requests.filter(({ ended, signal }) => !ended && signal?.aborted);
    for (const request of stopped) request.end({ status: 'withdrawn' });
    return stopped.length > 0;
  }

  /** The last landing with each check runs it. So when the first half of a group lands, the rest is known to fail. */
  private async verify(group: Group, merged: Change): Promise<Setback | undefined> {
    const runners = new Map(group.requests.flatMap((one) => (one.verify ? [[one.verify.key, one]] : [])));
    const results = await Promise.allSettled(
      [...runners.values()].map(async ({ verify, failures }) => {
        if (failures.has(merged.tree)) return;
        const began = performance.now();
        failures.set(merged.tree, await verify?.run(merged));
        this.room.lastCheck = performance.now() - began;
      }),
    );
    if (group.requests.some(({ signal }) => signal?.aborted)) return;
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    const keys = [...runners.keys()].filter((key) => runners.get(key)?.failures.get(merged.tree));
    if (keys.length === 0) group.passed = merged;
    const failure = group.requests[0]?.failures.get(merged.tree);
    return keys.length > 0 ? { ending: { status: 'unverified', merged, failure }, keys } : undefined;
  }

  /** Merges the group into `current` and applies it, or gives the merge if that has yet to pass its checks. */
  private async attempt(group: Group, current: string): Promise<Setback | Change | undefined> {
    const [first] = group.requests.filter(({ ended }) => !ended);
    const reason = await first?.guard?.(current);
    for (const request of reason ? group.requests : []) request.end({ status: 'barred', reason: reason as string });

    const merges = await this.fold(group, current);
    const change = { base: current, tree: merges.at(-1)?.tree ?? current };
    const moves = change.tree !== current;
    const files = moves ? await this.access.files.obstacles(change) : [];
    if (files.length > 0) return { ending: conflict(files, `an ignored file is in the way: ${files.join(', ')}`) };
    const checked = group.passed?.tree;
    if (group.requests.some(({ verify }) => verify) && !(await this.stillPasses(group, change))) return change;

    const made = merges.filter(({ base, tree }) => base !== tree);
    for (const { request, base, tree } of made) request.record({ base, tree });
    let applied = !moves;
    try {
      applied ||= await this.access.apply(change);
    } finally {
      for (const { request, base, tree } of applied ? [] : made.reverse())
        request.record({ base: tree, tree: base }, true);
    }
    if (applied) group.landed = change.tree;
    for (const { request } of applied ? merges : []) {
      await request.afterwards?.();
      request.end({ status: 'landed', checked });
    }
  }

  /** Merges one after another, and leaves in the group those that fit. */
  private async fold(group: Group, current: string): Promise<(Change & { request: Request })[]> {
    const merges: (Change & { request: Request })[] = [];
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
        this.wait(request);
      }
    }
    group.requests = merges.map(({ request }) => request);
    if (merges.length < before) group.passed = undefined;
    return merges;
  }

  /**
   * Whether the last checks still count. A file that changes under one check after another, such as a log, would hold
   * the landing back for ever; so, unless the landing touches it, its edits are taken to come after the landing.
   */
  private async stillPasses(group: Group, change: Change): Promise<boolean> {
    const { passed, volatile } = group;
    group.passed = undefined;
    if (!passed || passed.base === change.base) return Boolean(passed);
    const paths = async (of: Change) => (await edits(this.repo.location, [of])).map(({ path }) => path);
    const [moved, touched] = await Promise.all([paths({ base: passed.base, tree: change.base }), paths(change)]);
    const excused = moved.every((path) => volatile.has(path) && !touched.includes(path));
    for (const path of moved) volatile.add(path);
    return excused;
  }
}
