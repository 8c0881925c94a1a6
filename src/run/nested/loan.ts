/**
 * What one nested run holds and has spent in this run's ledger. Its invariants are these:
 *
 * - Its holds and its usage are journaled and counted as those of the job that started it.
 * - A hold grows only into what is free, here and in every run further out.
 * - When its connection ends, all that it still holds counts as spent.
 */
import type { Socket } from 'node:net';
import { type Amount, amountOf, lostUsage } from '../../core/usage.ts';
import type { Event } from '../../journal/events.ts';
import { type Account, both, NOTHING, sumOf } from '../../models/ledger.ts';
import type { OuterLedger } from './outer.ts';
import { type Funds, isSound, type Report, send } from './protocol.ts';

/** A job whose processes may start runs. */
export interface Lender {
  path: string;
  account: Account;
  loans: Set<Loan>;
  /** Why this run's ledger last turned one of those runs down. */
  refusal?: string;
}

interface Held {
  /** Its number in this run's journal. */
  id: number;
  agent?: string;
  amount: Amount;
}

/** Less than this is rounding. */
const DUST = 1e-10;
/** These count down from zero, and the holds of the run's own jobs up. */
let lastId = 0;

export class Loan {
  /** By the nested run's own numbers. */
  readonly #holds = new Map<number, Held>();
  #spent = NOTHING;
  #told?: string;

  constructor(
    readonly socket: Socket,
    private readonly lender: Lender,
    private readonly emit: (event: Event) => void,
    /** What the job's account has left for nested runs. */
    private readonly left: () => Amount,
    private readonly outer?: OuterLedger,
  ) {}

  get funds(): Funds {
    const left = this.left();
    const { free } = this.lender.account;
    const held = sumOf([...this.#holds.values()].map(({ amount }) => amount));
    const taken = both((currency) => left[currency] - free[currency] - held[currency]);
    return { limit: sumOf([left, this.#spent]), taken: both((c) => (taken[c] > DUST ? taken[c] : 0)) };
  }

  /** Tells the nested run its funds, if they have changed. */
  update(): void {
    const { funds } = this;
    const told = JSON.stringify(funds);
    if (told !== this.#told) send(this.socket, { type: 'funds', funds });
    this.#told = told;
  }

  take(report: Report): void {
    if (!isSound(report)) throw new Error('a nested run sent a report that makes no sense');
    if (report.type === 'usage') this.#charge(report);
    if (report.type === 'short') this.lender.refusal = this.lender.account.refusal(report.need);
    if (report.type === 'hold') void this.#answer(report);
  }

  async #answer({ hold, serial, agent, amount }: Extract<Report, { type: 'hold' }>): Promise<void> {
    if (!amount) return this.#set(hold, undefined);
    const granted = await this.#grant(hold, agent, { usd: amount.usd, tokens: amount.tokens });
    // It tries again at once, and must then know what stood in its way.
    if (!granted) this.update();
    send(this.socket, { type: 'answer', serial, granted });
  }

  async #grant(hold: number, agent: string | undefined, amount: Amount): Promise<boolean> {
    const before = this.#holds.get(hold);
    const { free } = this.lender.account;
    const growth = both((currency) => amount[currency] - (before?.amount[currency] ?? 0));
    if (growth.usd > Math.max(0, free.usd) || growth.tokens > Math.max(0, free.tokens)) return false;
    const held = { id: before?.id ?? --lastId, agent, amount };
    this.#set(hold, held);
    if (!this.outer || (await this.outer.grants(held.id))) return true;
    if (this.#holds.get(hold) === held) this.#set(hold, before);
    return false;
  }

  #set(hold: number, held: Held | undefined): void {
    const before = this.#holds.get(hold);
    const known = held ?? before;
    if (!known) return;
    if (held) this.#holds.set(hold, held);
    else this.#holds.delete(hold);
    this.emit({ type: 'hold', path: this.lender.path, hold: known.id, agent: known.agent, amount: held?.amount });
    this.lender.account.hold(before?.amount, held?.amount);
  }

  #charge({ agent, model, usage, estimated }: Omit<Extract<Report, { type: 'usage' }>, 'type'>): void {
    const spent = sumOf([this.#spent, amountOf(usage)]);
    // A correction may take back what this nested run was charged, and no more.
    if (spent.usd < -DUST || spent.tokens < 0) return;
    this.#spent = spent;
    this.lender.account.spend(amountOf(usage));
    this.emit({ type: 'usage', path: this.lender.path, agent, model, usage, estimated: estimated ? true : undefined });
  }

  close(): void {
    for (const [hold, { agent, amount }] of this.#holds) {
      this.#charge({ agent, usage: lostUsage(amount), estimated: true });
      this.#set(hold, undefined);
    }
  }
}
