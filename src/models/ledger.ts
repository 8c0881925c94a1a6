/**
 * The ledger is a tree of accounts, one for each ceiling. Its invariants are these:
 *
 * - Spending and holding change an account and every account above it together, with no `await` in between.
 * - `left` and `free` are those of the tightest account in the chain, for each currency by itself.
 * - An account records, and refuses nothing: job-budget.ts decides. So `left` is negative after an overspend.
 * - An account with no open hold has exactly nothing held, whatever the rounding before.
 * - Closing any hold wakes every waiter in the tree, and each must look again at what is free.
 * - In a nested run, one account stands for the outer ledger. It alone changes from outside, through `follow`.
 */
import type { Amount } from '../core/usage.ts';
import type { Budget } from '../plan/types.ts';

export const NOTHING: Amount = { usd: 0, tokens: 0 };
const DEFAULT_CEILING: Amount = { usd: 10, tokens: 50_000_000 };

/** With neither ceiling written, both defaults hold. */
export const ceilingOf = (budget: Budget): Budget =>
  budget.usd === undefined && budget.tokens === undefined ? { ...budget, ...DEFAULT_CEILING } : budget;

/** Applies a sum to both currencies. */
export const both = (sum: (currency: keyof Amount) => number): Amount => ({ usd: sum('usd'), tokens: sum('tokens') });

export const sumOf = (amounts: Amount[]): Amount =>
  both((currency) => amounts.reduce((sum, amount) => sum + amount[currency], 0));

interface AccountOptions {
  /** A refusal names the `owner` of the budget, and the `way` to get more. */
  owner: string;
  way?: string;
  parent?: Account;
  spent?: Amount;
  /** The user did not write this ceiling. */
  implied?: boolean;
  /** The user wrote a `usd` ceiling in another process. */
  needsPrice?: boolean;
  /** Hears of each refusal that names this account. */
  onRefusal?(need: Amount): void;
}

/**
 * An account is a ceiling on a run, a step or an agent. What is spent or held under it counts against every account
 * above it too.
 */
export class Account {
  /** The chain runs from this account up to the topmost. */
  readonly chain: Account[];
  /** The user wrote a `usd` ceiling here or above. */
  readonly needsPrice: boolean;
  readonly #waiting: Set<() => void>;
  readonly #watching: Set<() => void>;
  #limit: Amount;
  #spent: Amount;
  #held = NOTHING;
  /** Other processes hold this much. */
  #taken = NOTHING;
  /** This many holds are open, here or below. */
  holds = 0;

  constructor(
    readonly budget: Budget,
    private readonly options: AccountOptions,
  ) {
    const { parent, spent = NOTHING } = options;
    this.needsPrice =
      (budget.usd !== undefined && !options.implied) || Boolean(options.needsPrice || parent?.needsPrice);
    this.chain = [this, ...(parent?.chain ?? [])];
    // The margin keeps rounding from carrying a sum of prices over the ceiling.
    this.#limit = { usd: (budget.usd ?? Infinity) - 1e-12, tokens: budget.tokens ?? Infinity };
    this.#waiting = parent ? parent.#waiting : new Set();
    this.#watching = parent ? parent.#watching : new Set();
    this.#spent = spent;
  }

  #left(currency: keyof Amount): number {
    return this.#limit[currency] - this.#spent[currency];
  }

  /** This much is not yet spent. */
  get left(): Amount {
    return both((currency) => Math.min(...this.chain.map((account) => account.#left(currency))));
  }

  /** This much is neither spent nor held. */
  get free(): Amount {
    return both((currency) =>
      Math.min(
        ...this.chain.map((account) => account.#left(currency) - account.#held[currency] - account.#taken[currency]),
      ),
    );
  }

  /** This much is left, were these amounts spent in these accounts. */
  leftBeside(amounts: [Account, Amount][]): Amount {
    const lefts = this.chain.map((account) => {
      const gone = sumOf(amounts.filter(([{ chain }]) => chain.includes(account)).map(([, amount]) => amount));
      return both((currency) => account.#left(currency) - gone[currency]);
    });
    return both((currency) => Math.min(...lefts.map((left) => left[currency])));
  }

  spend(amount: Amount): void {
    for (const account of this.chain) account.#spent = both((currency) => account.#spent[currency] + amount[currency]);
    this.#changed(false);
  }

  /** Changes what one hold has set aside. Undefined is a hold that is not open. */
  hold(from: Amount | undefined, to: Amount | undefined): void {
    for (const account of this.chain) {
      account.holds += Number(to !== undefined) - Number(from !== undefined);
      const change = (currency: keyof Amount): number => (to ?? NOTHING)[currency] - (from ?? NOTHING)[currency];
      account.#held = account.holds ? both((currency) => account.#held[currency] + change(currency)) : NOTHING;
    }
    this.#changed(!to);
  }

  /** Takes a new ceiling from another process, and how much of it is held there. */
  follow(limit: Amount, taken: Amount): void {
    this.#limit = limit;
    this.#taken = taken;
    this.#changed(true);
  }

  #changed(wakes: boolean): void {
    for (const listener of this.#watching) listener();
    if (wakes) for (const wake of this.#waiting) wake();
  }

  /** Calls `listener` at every change to the ledger. Gives the function that removes it. */
  watch(listener: () => void): () => void {
    this.#watching.add(listener);
    return () => this.#watching.delete(listener);
  }

  /** Waits for any hold of the ledger to close. */
  settled(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener('abort', wake);
    });
  }

  /** Says which ceiling keeps `need` from being met. */
  refusal(need: Amount): string {
    const share = (account: Account, currency: keyof Amount): number =>
      account.#left(currency) / (need[currency] || 1e-9);
    const { account, currency } = this.chain
      .flatMap((account) => (['usd', 'tokens'] as const).map((currency) => ({ account, currency })))
      .reduce((a, b) => (share(b.account, b.currency) < share(a.account, a.currency) ? b : a));
    const show = (value = 0): string => (currency === 'usd' ? `$${Number(value.toFixed(4))}` : `${value} tokens`);
    const left = show(Math.max(0, account.#left(currency)));
    const { owner, way = `raise its \`budget.${currency}\` and resume` } = account.options;
    const ceiling = account.budget[currency] === undefined ? '' : ` of its budget of ${show(account.budget[currency])}`;
    account.options.onRefusal?.(need);
    return `${owner} has ${left} left${ceiling}, too little for the next request; ${way}`;
  }
}
