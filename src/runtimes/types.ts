import type { FatalCause } from '../core/verdict.ts';
import type { JobBudget } from '../models/job-budget.ts';
import type { Agent, JsonSchema, Provider } from '../plan/types.ts';
import type { Exit, Launch } from '../process/types.ts';

/** One dispatch, as plain data. */
export interface AgentJob {
  kind: 'agent';
  /** Its runtime is chosen, and `scope` is rendered. */
  agent: Agent & { runtime: string };
  /** The whole prompt, less the agent's instructions. It stands alone. */
  prompt: string;
  /** For a retry or a revision: a runtime that can continue `conversation` sends only this `prompt` there. */
  followUp?: { conversation: string; prompt: string };
  /** The prompt already asks for it, and the runner validates the answer. A runtime may also enforce it. */
  schema?: JsonSchema;
  providers: Record<string, Provider>;
  /** The agent's and the step's `env`, rendered and expanded. */
  env: Record<string, string>;
}

export type Answer = { text: string; conversation?: string; exitCode?: number | null; stderr?: string } & (
  | { status: 'succeeded' /** Tools that it asked for and was denied. */; denied?: string[] }
  | {
      status: 'failed' | 'over-budget' | 'refused';
      reason: string;
      /** Why no other job can go on either, so that the whole run stops. */
      fatal?: FatalCause;
    }
);

export type DispatchTool = 'dispatch_agent' | 'batch_dispatch' | 'dispatch_chain';

/** Where a job works. */
export interface Folders {
  /** The top of its workspace. File tools stay inside it. */
  root: string;
  cwd: string;
}

/** All that a runtime may use. */
export interface Host {
  /** A read-only agent starts in the workspace, and is moved to a throw-away worktree by `enter`. */
  readonly folders: Folders;
  /** The top of the user's checkout, where a worktree's links lead. */
  readonly origin: string;
  /** Call before giving `folders` to a program. `spawn` calls it. */
  enter(): Promise<Folders>;
  /** Whether `spawn` uses bubblewrap. If not, a read-only agent must get no shell but one in its CLI's own sandbox. */
  readonly sandboxed: boolean;
  /** Admin mode: file tools may leave the workspace and write protected paths. */
  readonly admin: boolean;
  /** Paths relative to `folders.root` that no agent may change. */
  readonly protectedPaths: string[];
  /** The runner's environment under the job's `env`, secrets included: for keys, base URLs and `${NAME}`. */
  readonly env: NodeJS.ProcessEnv;
  /** The job's timeout, budget or run has ended. The runtime returns promptly, and the runner sets the status. */
  readonly signal: AbortSignal;
  readonly budget: JobBudget;
  /** Runs a program in `folders.cwd`, in the sandbox, with secrets withheld. `signal` above always ends it. */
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
