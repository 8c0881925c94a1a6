import { type Amount, amountOf, lostUsage, type Usage } from '../core/usage.ts';
import type { Budget } from '../plan/types.ts';
import { type Account, both, NOTHING } from './ledger.ts';

/** Money and tokens set aside, which no other worker can spend until `close`. */
export interface Hold {
  /** What is still held. An allowance is `Infinity` in a currency that has no ceiling. */
  readonly amount: Amount;
  /** Records new usage against the hold. An allowance tops itself up where it can. False once usage has passed it. */
  charge(usage: Usage, model?: string): boolean;
  /** Tries to add another share of what is left to an allowance. */
  topUp(): boolean;
  /** Frees what was not charged. `lost`: it may have been billed unseen, so all that is held counts as spent. */
  close(options?: { lost?: boolean }): void;
}

/** A request's worst case is `fixed`, plus `unit` for each output token that it allows. */
export interface WorstCase {
  fixed: Amount;
  unit: Amount;
  /** The cap wanted; the lowest cap to take rather than wait for others to settle; the lowest worth sending at all. */
  most: number;
  enough: number;
  least: number;
}

/** A job's access to the ledger. Both ways to hold wait for other holds if that can help, and give a reason if not. */
export interface JobBudget {
  /** The user wrote a `usd` ceiling, so a model with no price may not be used. */
  readonly needsPrice: boolean;
  holdRequest(request: WorstCase): Promise<{ hold: Hold; cap: number } | { reason: string }>;
  /** For a worker that spends first and reports later: the agent's own budget, or a share of what is left. */
  holdShare(): Promise<{ hold: Hold } | { reason: string }>;
  /** Records usage that no hold covers, such as that of a worker whose cost is unknown. */
  record(usage: Usage, model?: string, estimated?: boolean): void;
}

export interface JobBudgetOptions {
  account: Account;
  signal: AbortSignal;
  /** The agent's own budget, which is its allowance. */
  own?: Budget;
  /** How many workers may be drawing on the ledger at once. */
  workers: number;
  onHold(id: number, amount?: Amount): void;
  onUsage(usage: Usage, details: { model?: string; estimated?: boolean }): void;
}

const STOPPED = { reason: 'it was stopped while it waited for budget' };
/** Less than this buys no request. */
const LEAST: Amount = { usd: 1e-6, tokens: 1 };
const covers = (have: Amount, need: Amount): boolean => have.usd >= need.usd && have.tokens >= need.tokens;

/** The highest output cap whose worst case `funds` can pay. */
function capFor({ fixed, unit, most }: WorstCase, funds: Amount): number {
  const caps = both((c) =>
    unit[c] > 0 ? (funds[c] - fixed[c]) / unit[c] : fixed[c] > Math.max(0, funds[c]) ? 0 : most,
  );
  return Math.floor(Math.min(caps.usd, caps.tokens, most));
}

/** An allowance is infinite in a currency that has no ceiling, and then takes nothing from the ledger. */
const counted = (amount: Amount): Amount => both((c) => (Number.isFinite(amount[c]) ? amount[c] : 0));

let holds = 0;

/** One job's access to the ledger. `close` ends any hold that its runtime left open. */
export function openJobBudget(options: JobBudgetOptions): JobBudget & { close(): void } {
  const { account, signal, own } = options;
  // A nearer ceiling, such as the step's, may be this job's alone.
  const shared = account.chain.findLast(({ budget }) => budget.usd ?? budget.tokens) ?? account;
  const open = new Set<Hold>();

  const record = (usage: Usage, model?: string, estimated?: boolean): void => {
    account.spend(amountOf(usage));
    options.onUsage(usage, { model, estimated });
  };

  /** One part is always left over, for top-ups. */
  const share = (): Amount => {
    const { free, chain } = account;
    const parts = Math.max(1, options.workers - (chain.at(-1) as Account).holds) + 1;
    return both((c) => Math.max(0, free[c]) / (own?.[c] ? 1 : parts));
  };

  function openHold(first: Amount, grows: boolean): Hold {
    const id = ++holds;
    let held: Amount | undefined;
    const set = (amount?: Amount): void => {
      const before = held;
      held = amount;
      options.onHold(id, amount && counted(amount));
      account.hold(before && counted(before), amount && counted(amount));
    };
    const hold: Hold = {
      get amount() {
        return held ?? NOTHING;
      },
      charge(usage, model) {
        record(usage, model);
        const used = amountOf(usage);
        const rest = both((c) => hold.amount[c] - used[c]);
        if (held) set(both((c) => Math.max(0, rest[c])));
        if (covers(rest, NOTHING)) return true;
        const within = covers(account.free, { usd: -1e-9, tokens: 0 });
        if (within) hold.topUp();
        return within;
      },
      topUp() {
        if (!grows || !held || !covers(account.free, LEAST)) return false;
        const more = share();
        set(both((c) => hold.amount[c] + more[c]));
        return true;
      },
      close({ lost = false } = {}) {
        if (!open.delete(hold)) return;
        if (lost) record(lostUsage(counted(hold.amount)), undefined, true);
        set(undefined);
      },
    };
    open.add(hold);
    set(first);
    return hold;
  }

  return {
    needsPrice: account.needsPrice,
    record,
    async holdRequest(request) {
      const cost = (cap: number): Amount => both((c) => request.fixed[c] + request.unit[c] * cap);
      for (; !signal.aborted; await account.settled(signal)) {
        const best = capFor(request, account.left);
        // The first to ask do not take what the other workers need to start.
        const part = both((c) => shared.left[c] / options.workers);
        const cap = Math.min(capFor(request, account.free), Math.max(request.enough, capFor(request, part)));
        if (best < Math.min(request.least, request.most)) return { reason: account.refusal(cost(request.least)) };
        if (cap >= Math.min(request.enough, best)) return { hold: openHold(cost(cap), false), cap };
      }
      return STOPPED;
    },
    async holdShare() {
      for (; !signal.aborted; await account.settled(signal)) {
        const { free, left } = account;
        if (!covers(left, LEAST)) return { reason: account.refusal(LEAST) };
        // Better to wait than to start on crumbs.
        const worthwhile = both((c) => left[c] / (own?.[c] ? 1 : 4 * options.workers));
        if (covers(free, worthwhile)) return { hold: openHold(share(), true) };
      }
      return STOPPED;
    },
    close() {
      for (const hold of open) hold.close({ lost: true });
    },
  };
}
