import type { Agent, McpServer } from '../../plan/types.ts';
import type { Exit } from '../../process/types.ts';
import type { AgentLaunch, Host } from '../types.ts';
import type { Watch } from './watch.ts';

// biome-ignore lint/suspicious/noExplicitAny: another program's output; a record that a handler trips on is passed over
export type Json = any;

export type ToolName = 'read' | 'grep' | 'find' | 'ls' | 'write' | 'edit' | 'bash';

/** What a CLI needs of this machine: its secret variables, its state folders, and its settings inside them. */
export type Access = (env: Host['env']) => Pick<AgentLaunch, 'secrets' | 'writable' | 'readOnly'>;

/** One start of a CLI. */
export interface Task {
  agent: Agent;
  host: Host;
  /** The prompt. */
  text: string;
  /** The session to continue. */
  session?: string;
  /** The agent is read-only or lists its tools, so it gets none but `allowed` and those of `mcp`. */
  limited: boolean;
  /** The CLI's own names of the tools that the agent may and may not use. */
  allowed: string[];
  withheld: string[];
  /** With `${NAME}` expanded. */
  mcp: Record<string, McpServer>;
  /** What it may spend. Infinite if there is no ceiling. */
  usd: number;
  turns: number;
  /** The top of the workspace, if the run started below it. */
  root?: string;
  /** A private folder that lasts as long as the process. */
  dir: string;
  /** Writes a file there, and gives its path. */
  file(name: string, text: string): string;
}

/** A file to which the CLI appends what its stdout leaves out. */
export interface Log {
  /** Undefined until it is known. */
  path(): string | undefined;
  /** What ends a record, if not a newline. */
  end?: string;
  onRecord(record: Json): void;
}

export interface Start {
  args: string[];
  /** If not the task's `text`. */
  stdin?: string;
  env?: Record<string, string>;
  onEvent(event: Json): void;
  log?: Log;
  onExit?(exit: Exit): void;
}

export interface Cli {
  /** How to log in, as an instruction. */
  login: string;
  access: Access;
  tools: Record<ToolName, string[]>;
  /** It reports cost in dollars, so a model needs no list price. */
  reportsCost?: boolean;
  /** `start` hands over the instructions, so the prompt leaves them out. */
  takesInstructions?: boolean;
  /** Its read-only shell is safe without bubblewrap. */
  ownSandbox?: boolean;
  /** How many milliseconds it may take to exit after its final event. */
  linger?: number;
  start(task: Task, watch: Watch): Start;
}
