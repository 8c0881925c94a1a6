/**
 * A job holds money before it spends any. A hold is for one request, or is a share for a worker that reports later.
 * The invariants are these:
 *
 * - A hold comes out of what is free, and no `await` lies between looking at that and taking it.
 * - A request holds its worst case, so it cannot pass a ceiling. A share can, by what its worker has yet to report.
 * - A job waits only for money that others hold. If too little is left even without them, it is refused at once.
 * - `onHold` hears of each change to a hold before the account does.
 * - A hold closes once. If it is lost, or its runtime leaves it open, all of it counts as spent.
 */
import { type Amount, amountOf, lostUsage, type Usage } from '../core/usage.ts';
import type { Budget } from '../plan/types.ts';
import { type Account, both, NOTHING } from './ledger.ts';

/** A hold is money and tokens set aside, which no other worker can spend until `close`. */
export interface Hold {
  /** This much is still held. A share is `Infinity` in a currency that has no ceiling. */
  readonly amount: Amount;
  /**
   * Records new usage. A share tops itself up where it can. The result is false once usage has passed what it can get.
   */
  charge(usage: Usage, model?: string): boolean;
  /** Tries to add more of what is free to a share. A request's hold never grows. */
  topUp(): boolean;
  /** Frees what was not charged. A `lost` hold may have been billed unseen, so all that is held counts as spent. */
  close(options?: { lost?: boolean }): void;
}

/** A request's worst case is `fixed`, plus `unit` for each output token that it allows. */
export interface WorstCase {
  fixed: Amount;
  unit: Amount;
  /** The request would like this cap. */
  most: number;
  /** It takes a cap this low rather than wait for other holds to close. */
  enough: number;
  /** Below this cap it is not worth sending. */
  least: number;
}

/**
 * A job reaches the ledger through this. Both ways to hold wait for other holds if that can help, and give a reason if
 * not.
 */
export interface JobBudget {
  /** The user wrote a `usd` ceiling, so a model with no price may not be used. */
  readonly needsPrice: boolean;
  holdRequest(request: WorstCase): Promise<{ hold: Hold; cap: number } | { reason: string }>;
  /** A worker that spends first and reports later holds a share of what is free, or all of its agent's own budget. */
  holdShare(): Promise<{ hold: Hold } | { reason: string }>;
  /** Records usage that no hold covers, such as that of a worker whose cost is unknown. */
  record(usage: Usage, model?: string, estimated?: boolean): void;
}

export interface JobBudgetOptions {
  account: Account;
  signal: AbortSignal;
  /** If the agent has a budget of its own, its share is all of that. */
  own?: Budget;
  /** This many workers may be drawing on the ledger at once. */
  workers: number;
  onHold(id: number, amount?: Amount): void;
  onUsage(usage: Usage, details: { model?: string; estimated?: boolean }): void;
}

const STOPPED = { reason: 'it was stopped while it waited for budget' };
/** Less than this buys no request. */
const LEAST: Amount = { usd: 1e-6, tokens: 1 };
const covers = (have: Amount, need: Amount): boolean => have.usd >= need.usd && have.tokens >= need.tokens;

/** Gives the highest output cap whose worst case `funds` can pay. */
function capFor({ fixed, unit, most }: WorstCase, funds: Amount): number {
  const caps = both((c) =>
    unit[c] > 0 ? (funds[c] - fixed[c]) / unit[c] : fixed[c] > Math.max(0, funds[c]) ? 0 : most,
  );
  return Math.floor(Math.min(caps.usd, caps.tokens, most));
}

/** A share is infinite in a currency that has no ceiling, and then takes nothing from the ledger. */
const counted = (amount: Amount): Amount => both((c) => (Number.isFinite(amount[c]) ? amount[c] : 0));

let holds = 0;

/** Opens one job's access to the ledger. `close` ends any hold that its runtime left open. */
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
        // A worker waits for other holds to close rather than start with a tiny share.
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
