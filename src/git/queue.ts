import type { Gate } from './gate.ts';
import { obstacles } from './obstacles.ts';
import { edits } from './trees.ts';
import type { Change, Landed, Landing, Repo } from './types.ts';

/** How often a group is merged again because the checkout moved under it. */
const ROUNDS = 8;

interface Ticket extends Landing {
  /** It is being merged or verified, and cannot be withdrawn until that is over. */
  busy?: boolean;
  ended?: boolean;
  end(result: Landed | Promise<never>): void;
}

/** Landings that are tried together. */
interface Group {
  tickets: Ticket[];
  /** The checkout's tree when they last passed their checks. */
  passedOn?: string;
  /** The files that have changed under a check. */
  restless: Set<string>;
}

type Conflict = Extract<Landed, { status: 'conflict' }>;
type Unverified = { status: 'verify'; change: Change; checks: NonNullable<Landing['verify']>[] };

const conflict = (files: string[], reason: string): Conflict => ({ status: 'conflict', files, reason });

/** The distinct checks of these landings that `tree` has yet to pass. */
function checksFor(tickets: Ticket[], tree: string): Unverified['checks'] {
  const checks = new Map(tickets.flatMap(({ verify }) => (verify ? [[verify.key, verify]] : [])));
  for (const { change, verify } of tickets) if (verify && change.tree === tree) checks.delete(verify.key);
  return [...checks.values()];
}

/** The one queue through which changes reach a checkout. */
export class Queue {
  private waiting: Ticket[] = [];
  private draining = false;

  constructor(
    private readonly repo: Repo,
    private readonly gate: Gate,
  ) {}

  async land(landing: Landing): Promise<Landed> {
    const { change, signal } = landing;
    if (change.base === change.tree) return { status: 'landed' };
    if (signal?.aborted) return { status: 'withdrawn' };
    return new Promise((resolve) => {
      const withdraw = () => ticket.busy || ticket.end({ status: 'withdrawn' });
      const ticket: Ticket = {
        ...landing,
        end(result) {
          ticket.ended = true;
          signal?.removeEventListener('abort', withdraw);
          resolve(result);
        },
      };
      signal?.addEventListener('abort', withdraw);
      this.waiting.push(ticket);
      if (!this.draining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (this.waiting.length > 0) await this.settle(this.waiting.splice(0), true);
    this.draining = false;
  }

  /** Ends each of these landings, or sends it back to wait. Later ones may join an `open` group until it is merged. */
  private async settle(tickets: Ticket[], open = false): Promise<void> {
    const group: Group = { tickets, restless: new Set() };
    let failure: Conflict | undefined;
    try {
      for (let round = 1; !failure && group.tickets.length > 0; round++) {
        const next = await this.gate.alone((current) => {
          if (open && round === 1) group.tickets.push(...this.waiting.splice(0));
          return this.attempt(group, current);
        });
        if (next?.status === 'conflict') failure = next;
        else if (round === ROUNDS) failure = conflict([], 'the workspace kept changing while this was being merged');
        else if (next) failure = await this.verify(group, next);
        // A check that was stopped says nothing about the others.
        if (this.pause(group.tickets) && round < ROUNDS) failure = undefined;
        group.tickets = group.tickets.filter(({ ended }) => !ended);
      }
    } catch (error) {
      for (const ticket of group.tickets.splice(0)) if (!ticket.ended) ticket.end(Promise.reject(error));
    }
    const [first, second] = group.tickets;
    if (failure && !second) first?.end(failure);
    if (!second) return;
    const half = Math.ceil(group.tickets.length / 2);
    await this.settle(group.tickets.slice(0, half));
    await this.settle(group.tickets.slice(half));
  }

  /** Lets these be withdrawn again. True if one was waiting for that. */
  private pause(tickets: Ticket[]): boolean {
    for (const ticket of tickets) ticket.busy = false;
    const stopped = tickets.filter(({ ended, signal }) => !ended && signal?.aborted);
    for (const ticket of stopped) ticket.end({ status: 'withdrawn' });
    return stopped.length > 0;
  }

  private async verify(group: Group, { change, checks }: Unverified): Promise<Conflict | undefined> {
    const results = await Promise.allSettled(checks.map((check) => check.run(change.tree)));
    if (group.tickets.some(({ signal }) => signal?.aborted)) return;
    for (const result of results) {
      if (result.status === 'rejected') throw result.reason;
      if (result.value !== undefined) return conflict([], `verify fails on the merged workspace: ${result.value}`);
    }
    group.passedOn = change.base;
  }

  /** Merges the group into `current`, and applies it unless there is more to do first. */
  private async attempt(group: Group, current: string): Promise<Conflict | Unverified | undefined> {
    const steps = await this.fold(group, current);
    const change = { base: current, tree: steps.at(-1)?.tree ?? current };
    const checks = checksFor(group.tickets, change.tree);
    if (checks.length > 0 && !(await this.stillPasses(group, change))) return { status: 'verify', change, checks };

    const moves = change.tree !== current;
    const files = moves ? await obstacles(this.gate.files.location, change) : [];
    if (files.length > 0) return conflict(files, `an ignored file is in the way: ${files.join(', ')}`);
    const made = steps.filter(({ base, tree }) => base !== tree);
    for (const { ticket, base, tree } of made) ticket.record({ base, tree });
    if (!moves || (await this.gate.apply(change))) for (const { ticket } of steps) ticket.end({ status: 'landed' });
    else for (const { ticket, base, tree } of made.reverse()) ticket.record({ base: tree, tree: base }, true);
  }

  /** Merges one after another, and leaves in the group those that fit. */
  private async fold(group: Group, current: string): Promise<(Change & { ticket: Ticket })[]> {
    const steps: (Change & { ticket: Ticket })[] = [];
    const before = group.tickets.length;
    for (const ticket of group.tickets) {
      if (ticket.ended) continue;
      ticket.busy = true;
      const base = steps.at(-1)?.tree ?? current;
      const merged = await this.repo.merge(ticket.change, base).catch((error) => ticket.end(Promise.reject(error)));
      if (!merged) continue;
      const { tree, conflicts } = merged;
      if (conflicts.length === 0) steps.push({ ticket, base, tree });
      else if (base === current) ticket.end(conflict(conflicts, `conflict in ${conflicts.join(', ')}`));
      else {
        // What it conflicts with may yet fail to land.
        this.pause([ticket]);
        this.waiting.push(ticket);
      }
    }
    group.tickets = steps.map(({ ticket }) => ticket);
    if (steps.length < before) group.passedOn = undefined;
    return steps;
  }

  /**
   * Whether the last checks still count. A file that changes under one check after another, such as a log, would hold
   * the landing back for ever; so, unless the landing touches it, its edits are taken to come after the landing.
   */
  private async stillPasses(group: Group, change: Change): Promise<boolean> {
    const { passedOn, restless } = group;
    group.passedOn = undefined;
    if (!passedOn || passedOn === change.base) return Boolean(passedOn);
    const paths = async (of: Change) => (await edits(this.repo.location, [of])).map(({ path }) => path);
    const [moved, touched] = await Promise.all([paths({ base: passedOn, tree: change.base }), paths(change)]);
    const excused = moved.every((path) => restless.has(path) && !touched.includes(path));
    for (const path of moved) restless.add(path);
    return excused;
  }
}
