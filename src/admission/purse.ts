import type { Amount, Hold, Purse, Reservation, Usage } from '../agents/types.ts';
import type { Budget } from '../plan/types.ts';
import { type Account, both, NOTHING } from './ledger.ts';

export interface PurseOptions {
  account: Account;
  signal: AbortSignal;
  /** The agent's own budget, which is its allowance. */
  own?: Budget;
  /** How many workers may be drawing on the ledger at once. */
  workers: number;
  onHold(id: number, amount?: Amount): void;
  onUsage(usage: Usage, details: { model?: string; estimated?: boolean }): void;
}

export const amountOf = (usage: Usage): Amount => ({
  usd: usage.costUsd ?? 0,
  tokens: usage.inputTokens + usage.outputTokens,
});

/** What a lost hold counts as. */
export const asUsage = ({ usd, tokens }: Amount): Usage => ({
  inputTokens: Math.floor(tokens),
  outputTokens: 0,
  costUsd: usd || null,
});

const STOPPED = { reason: 'it was stopped while it waited for budget' };
/** Less than this buys no request. */
const LEAST: Amount = { usd: 1e-6, tokens: 1 };
const covers = (have: Amount, need: Amount): boolean => have.usd >= need.usd && have.tokens >= need.tokens;

/** The highest output cap whose worst case `funds` can pay. */
function capFor({ fixed, unit, most }: Reservation, funds: Amount): number {
  const caps = both((c) =>
    unit[c] > 0 ? (funds[c] - fixed[c]) / unit[c] : fixed[c] > Math.max(0, funds[c]) ? 0 : most,
  );
  return Math.floor(Math.min(caps.usd, caps.tokens, most));
}

/** An allowance is infinite in a currency that has no ceiling, and then takes nothing from the ledger. */
const counted = (amount: Amount): Amount => both((c) => (Number.isFinite(amount[c]) ? amount[c] : 0));

let holds = 0;

/** One job's access to the ledger. `close` ends any hold that its runtime left open. */
export function openPurse(options: PurseOptions): Purse & { close(): void } {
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
        if (lost) record(asUsage(counted(hold.amount)), undefined, true);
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
    async reserve(request) {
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
    async allowance() {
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
