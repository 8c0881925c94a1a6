/** What a run tells the processes that it starts, so that a run started by one of them stays within its bounds. */
import type { Amount } from '../core/usage.ts';
import { parseMode } from '../plan/modes.ts';
import type { Budget, Mode } from '../plan/types.ts';
import type { Exit } from '../process/types.ts';
import type { Policy } from './policy.ts';

const finite = (value: number): string | undefined => (Number.isFinite(value) ? String(Math.max(0, value)) : undefined);
const number = (text?: string): number | undefined => (Number(text || Number.NaN) >= 0 ? Number(text) : undefined);

/** Where a nested run reaches the outer ledger, and the ticket that names the job which started it. */
export interface LedgerAddress {
  ticket: string;
  path: string;
}

export const printAddress = ({ ticket, path }: LedgerAddress): string => `${ticket}@${path}`;

export function parseAddress(text: string): LedgerAddress | undefined {
  const [, ticket, path] = /^([\w-]+)@(\/.+)$/s.exec(text) ?? [];
  return ticket && path ? { ticket, path } : undefined;
}

/** For a process that belongs to a run and has no way to its ledger, as on a Temporal worker. */
export const NO_LEDGER = { PANCODE_LEDGER: 'none' };

export const nestedEnv = ({ depth, maxDepth, mode }: Policy, left: Amount, ledger?: string): NodeJS.ProcessEnv => ({
  ...(ledger ? { PANCODE_LEDGER: ledger } : NO_LEDGER),
  PANCODE_DEPTH: String(depth + 1),
  PANCODE_MAX_DEPTH: String(maxDepth),
  PANCODE_MODE: mode,
  PANCODE_BUDGET_USD: finite(Math.round(left.usd * 1e9) / 1e9),
  PANCODE_BUDGET_TOKENS: finite(Math.floor(left.tokens)),
});

export interface Inherited {
  depth: number;
  maxDepth: number;
  mode?: Mode;
  budget: Budget;
}

export const inherited = (env: NodeJS.ProcessEnv): Inherited => ({
  depth: number(env.PANCODE_DEPTH) ?? 0,
  maxDepth: number(env.PANCODE_MAX_DEPTH) ?? Infinity,
  mode: env.PANCODE_MODE ? parseMode(env.PANCODE_MODE) : undefined,
  budget: { usd: number(env.PANCODE_BUDGET_USD), tokens: number(env.PANCODE_BUDGET_TOKENS) },
});

/** The last line that a nested run prints when it is refused. */
export const refusalLine = (reason: string): string => `pancode: nested run refused: ${reason}\n`;

/** The refusal of a nested run is a refusal of the step that started it. */
export const nestedRefusal = ({ code, stderr }: Pick<Exit, 'code' | 'stderr'>): string | undefined =>
  code === 3 ? /^pancode: nested run refused: (.*)$/m.exec(stderr)?.[1] : undefined;
