import type { UserCheckout } from '../../git/types.ts';
import type { Entry } from '../../journal/events.ts';
import type { JobBudget } from '../../models/job-budget.ts';
import type { Bounds } from '../../policy/nesting.ts';
import type { AgentJob, Answer, Host } from '../../runtimes/types.ts';
import type { Prepared } from '../prepare.ts';
import type { Run, Workspace } from '../types.ts';

export interface ScriptJob {
  kind: 'script';
  script: string;
  stdin?: string;
  /** Relative to the folder that the run started in. */
  cwd?: string;
  env: Record<string, string>;
}

/** A leaf's work, as plain data. */
export type Job = AgentJob | ScriptJob;

/** Where a job is to be done, and whom it reports to. */
export interface Site extends Pick<Host, 'signal' | 'tool' | 'warn' | 'mask' | 'dispatch'> {
  /** The step's path. */
  path: string;
  role?: string;
  /** Together with the path, it names this job across resumes. */
  key(): string;
  workspace: Workspace;
  bounds: Bounds;
  budget: JobBudget;
}

/** Does a job: here, from a script of answers, or on another machine. */
export type Executor = (job: Job, site: Site) => Promise<Answer>;

/** Other machines, which do a run's jobs. */
export interface Remote {
  /** `past`: the entries of earlier sessions. */
  executor(past: Entry[], emit: Run['emit']): Executor;
  close(): Promise<void>;
}

/** Throws a UserError if they cannot be reached. */
export type OpenRemote = (prepared: Prepared, run: string, checkout: UserCheckout) => Promise<Remote>;

/** What jobs need to know of the machine that they run on. */
export interface Machine {
  env: NodeJS.ProcessEnv;
  sandboxed: boolean;
  /** The top of the user's checkout, or the folder that the run started in. */
  root: string;
  /** The folder that holds the run's worktrees. */
  pool?: string;
  /** Relative to the top of any workspace. */
  protectedPaths: string[];
  /** `workspace.writable`, absolute. */
  writable: string[];
  tempDir(): string;
}
