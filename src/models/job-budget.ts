/**
 * A job holds money before it spends any. A hold is for one request, or is a share for a worker that reports later.
 * The invariants are these:
 *
 * - A hold comes out of what is free, and no `await` lies between looking at that and taking it.
 * - A request holds its worst case, so it cannot pass a ceiling. A share can, if its worker spends more than it holds.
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
  charge(usage: Usage, model?: string, estimated?: boolean): boolean;
  /** Says whether it holds `need`, after a share has taken what it lacks from what is free. */
  cover(need: Amount): boolean;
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

/** A worker is refused if less than `least` is left. It waits until `wanted` is free, or else all that is left. */
export interface ShareNeeds {
  least: Amount;
  wanted: Amount;
  /** It has had a share before, so those who were to start with it have had theirs. */
  again?: boolean;
}

/**
 * A job reaches the ledger through this. Both ways to hold wait for other holds if that can help, and give a reason if
 * not.
 */
export interface JobBudget {
  /** The user wrote a `usd` ceiling, so a model with no price may not be used. */
  readonly needsPrice: boolean;
  holdRequest(request: WorstCase): Promise<{ hold: Hold; cap: number } | { reason: string }>;
  /**
   * A worker that spends first and reports later holds a share of what is free, or all of its agent's own budget. Its
   * `needs` may grow while it waits.
   */
  holdShare(needs?: () => ShareNeeds): Promise<{ hold: Hold } | { reason: string }>;
  /** All jobs of a ledger share this. It has the largest request that each kind of worker has reported. */
  readonly largestRequests: Map<string, Amount>;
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
/** This allows for the rounding in a sum of prices. */
const nearlyCovers = (have: Amount, need: Amount): boolean => covers({ ...have, usd: have.usd + 1e-9 }, need);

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
const jobsByAccount = new WeakMap<Account, Set<object>>();
const largestByLedger = new WeakMap<Account, Map<string, Amount>>();

/** Opens one job's access to the ledger. `close` ends any hold that its runtime left open. */
export function openJobBudget(options: JobBudgetOptions): JobBudget & { close(): void } {
  const { account, signal, own } = options;
  // A nearer ceiling, such as the step's, may be this job's alone.
  const shared = account.chain.findLast(({ budget }) => budget.usd ?? budget.tokens) ?? account;
  const open = new Set<Hold>();
  for (const above of account.chain)
    jobsByAccount.set(above, (jobsByAccount.get(above) ?? new Set<object>()).add(open));
  /** Gives an equal part of each nearer ceiling, among the jobs that are now under it. */
  const nearerParts = (c: keyof Amount): number[] =>
    account.chain
      .slice(0, account.chain.indexOf(shared))
      .map((above) => above.left[c] / (jobsByAccount.get(above)?.size || 1));
  const top = account.chain.at(-1) as Account;
  const largestRequests = largestByLedger.get(top) ?? new Map<string, Amount>();
  largestByLedger.set(top, largestRequests);

  const record = (usage: Usage, model?: string, estimated?: boolean): void => {
    account.spend(amountOf(usage));
    options.onUsage(usage, { model, estimated });
  };

  /** One part is always left over, for top-ups. */
  const share = (workers = Math.max(1, options.workers - top.holds)): Amount => {
    const { free } = account;
    const parts = workers + 1;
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
    const grow = (more: Amount): void => set(both((c) => hold.amount[c] + more[c]));
    const hold: Hold = {
      get amount() {
        return held ?? NOTHING;
      },
      charge(usage, model, estimated) {
        record(usage, model, estimated);
        const used = amountOf(usage);
        const rest = both((c) => hold.amount[c] - used[c]);
        if (held) set(both((c) => Math.max(0, rest[c])));
        if (covers(rest, NOTHING)) return true;
        const within = nearlyCovers(account.free, NOTHING);
        if (grows && held && covers(account.free, LEAST)) grow(share());
        return within;
      },
      cover(need) {
        if (!nearlyCovers(account.left, need)) return false;
        if (covers(hold.amount, need)) return true;
        const lacking = both((c) => Math.max(0, need[c] - hold.amount[c]));
        if (!grows || !held || !nearlyCovers(account.free, lacking)) return false;
        grow(lacking);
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
    largestRequests,
    record,
    async holdRequest(request) {
      const cost = (cap: number): Amount => both((c) => request.fixed[c] + request.unit[c] * cap);
      for (; !signal.aborted; await account.settled(signal)) {
        const best = capFor(request, account.left);
        // The first to ask do not take what the other workers need to start.
        const part = both((c) => Math.min(shared.left[c] / options.workers, ...nearerParts(c)));
        const cap = Math.min(capFor(request, account.free), Math.max(request.enough, capFor(request, part)));
        if (best < Math.min(request.least, request.most)) return { reason: account.refusal(cost(request.least)) };
        if (cap >= Math.min(request.enough, best)) return { hold: openHold(cost(cap), false), cap };
      }
      return STOPPED;
    },
    async holdShare(needs) {
      for (; !signal.aborted; await account.settled(signal)) {
        const { free, left } = account;
        const { least: asked, wanted, again } = needs?.() ?? { least: NOTHING, wanted: NOTHING };
        const least = both((c) => Math.max(asked[c], LEAST[c]));
        if (!covers(left, least)) return { reason: account.refusal(least) };
        // A worker waits for other holds to close rather than start with a tiny share.
        const worthwhile = both((c) => left[c] / (own?.[c] ? 1 : 4 * options.workers));
        const enough = both((c) => Math.min(wanted[c], left[c]));
        if (!covers(free, worthwhile) || !covers(free, enough)) continue;
        // A worker that knows its needs tops up as it goes, so it leaves more for the others.
        const part = needs ? share(again ? top.holds + 1 : options.workers) : share();
        const first = both((c) => Math.max(part[c], enough[c]));
        return { hold: openHold(first, true) };
      }
      return STOPPED;
    },
    close() {
      for (const hold of open) hold.close({ lost: true });
      for (const above of account.chain) jobsByAccount.get(above)?.delete(open);
    },
  };
}
