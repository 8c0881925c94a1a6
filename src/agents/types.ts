import type { Agent, JsonSchema, Provider } from '../plan/types.ts';
import type { Exit, Launch } from '../process/types.ts';

export interface Usage {
  /** Cached tokens included. */
  inputTokens: number;
  /** Reasoning included. */
  outputTokens: number;
  cachedTokens?: number;
  /** Null when unknown. */
  costUsd: number | null;
}

export interface Amount {
  usd: number;
  tokens: number;
}

/** One dispatch, as plain data. */
export interface AgentJob {
  kind: 'agent';
  /** Its runtime is chosen, and `scope` is rendered. */
  agent: Agent & { runtime: string };
  /** The whole prompt, less the agent's instructions. It stands alone. */
  prompt: string;
  /** For a retry or a revision: a runtime that can continue `session` sends only this `prompt` there. */
  followUp?: { session: string; prompt: string };
  /** The prompt already asks for it, and the runner validates the answer. A runtime may also enforce it. */
  schema?: JsonSchema;
  providers: Record<string, Provider>;
  /** The agent's and the step's `env`, rendered and expanded. */
  env: Record<string, string>;
}

export type Answer = { text: string; session?: string; exitCode?: number | null; stderr?: string } & (
  | { status: 'succeeded' /** Tools that it asked for and was denied. */; denied?: string[] }
  | {
      status: 'failed' | 'over-budget' | 'refused';
      reason: string;
      /** A bad login or spent quota: the whole run stops. */
      fatal?: boolean;
    }
);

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
export interface Reservation {
  fixed: Amount;
  unit: Amount;
  /** The cap wanted; the lowest cap to take rather than wait for others to settle; the lowest worth sending at all. */
  most: number;
  enough: number;
  least: number;
}

/** A job's access to the ledger. Both ways to hold wait for other holds if that can help, and give a reason if not. */
export interface Purse {
  /** The user wrote a `usd` ceiling, so a model with no price may not be used. */
  readonly needsPrice: boolean;
  reserve(request: Reservation): Promise<{ hold: Hold; cap: number } | { reason: string }>;
  /** For a worker that spends first and reports later: the agent's own budget, or a share of what is left. */
  allowance(): Promise<{ hold: Hold } | { reason: string }>;
  /** Records usage that no hold covers, such as that of a worker whose cost is unknown. */
  record(usage: Usage, model?: string, estimated?: boolean): void;
}

export type DispatchTool = 'dispatch_agent' | 'batch_dispatch' | 'dispatch_chain';

/** Where a job works, and what it may touch. */
export interface Place {
  /** The top of its workspace. File tools stay inside it. */
  root: string;
  cwd: string;
}

/** All that a runtime may use. */
export interface Host {
  /** A read-only agent starts in the workspace, and is moved to a throw-away worktree by `enter`. */
  readonly place: Place;
  /** The top of the user's checkout, where a worktree's links lead. */
  readonly origin: string;
  /** Call before giving `place` to a program. `spawn` calls it. */
  enter(): Promise<Place>;
  /** Whether `spawn` uses bubblewrap. If not, a read-only agent must get no shell but one in its CLI's own sandbox. */
  readonly sandboxed: boolean;
  /** Admin mode: file tools may leave the workspace and write protected paths. */
  readonly admin: boolean;
  /** Paths relative to `place.root` that no agent may change. */
  readonly protectedPaths: string[];
  /** The runner's environment under the job's `env`, secrets included: for keys, base URLs and `${NAME}`. */
  readonly env: NodeJS.ProcessEnv;
  /** The job's timeout, budget or run has ended. The runtime returns promptly, and the runner sets the status. */
  readonly signal: AbortSignal;
  readonly purse: Purse;
  /** Runs a program in `place.cwd`, in the sandbox, with secrets withheld. `signal` above always ends it. */
  spawn(launch: AgentLaunch): Promise<Exit>;
  /** A private folder that the sandbox can write. It lasts until the run ends. */
  tempDir(): string;
  /** Reports a tool call as it starts. */
  tool(name: string, input: unknown): void;
  /** Reports its result. Gives a reason to fail the job when the same call has had the same result five times running. */
  toolResult(name: string, input: unknown, result: unknown): string | undefined;
  warn(message: string): void;
  /** Hides secret values. The runner masks answers and events; a runtime masks what it shows its own model. */
  mask(text: string): string;
  /** Runs other agents. Gives their result, or why they failed or were refused. */
  dispatch(tool: DispatchTool, args: unknown): Promise<{ ok: boolean; text: string }>;
}

export interface AgentLaunch extends Omit<Launch, 'cwd' | 'env'> {
  /** Added to the agent's environment, as they are. */
  env?: NodeJS.ProcessEnv;
  /** The runtime's own secret variables, which this program may see. */
  secrets?: RegExp;
  /** The runtime's state: files and folders that the sandbox lets this program write. */
  writable?: string[];
  /** Paths inside those that stay read-only: settings, through which an agent could reach beyond the sandbox. */
  readOnly?: string[];
}

/** Expected failures are answers. Only a bug throws. */
export type Runtime = (job: AgentJob, host: Host) => Promise<Answer>;
