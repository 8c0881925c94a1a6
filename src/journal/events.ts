import type { Amount, Usage } from '../core/usage.ts';
import type { Change } from '../git/types.ts';
import type { StepView } from '../language/types.ts';
import type { Budget, Mode } from '../plan/types.ts';

export const JOURNAL_VERSION = 1;

export type Status = 'succeeded' | 'failed' | 'refused' | 'over-budget' | 'paused' | 'rejected' | 'stopped';

export interface Contribution {
  agent: string;
  text: string;
}

/** How a step, an item, a round or an attempt ended. */
export interface Outcome {
  status: Status | 'skipped';
  /** Why it did not succeed. */
  reason?: string;
  /** A failure that the run goes on after: `allowFailure`. */
  tolerated?: boolean;
  /** A failure that nothing may retry or tolerate. */
  fatal?: boolean;
  output?: unknown;
  exitCode?: number | null;
  stderr?: string;
  diff?: string;
  files?: string[];
  /** What it changed in its workspace, in order. */
  changes?: Change[];
  /** Work done in a worktree, which has yet to land. */
  pending?: Change;
  /** Its `diff` and `files` are of work that was kept, and never reached the workspace. */
  unlanded?: boolean;
  contributions?: Contribution[];
  /** The agent's session, for a revision. */
  session?: string;
  /** The steps inside it, which later steps may read. */
  inner?: Record<string, StepView>;
  /** It came from the step cache. */
  cached?: boolean;
  /** The rounds that an `until` used up without becoming true. */
  exhausted?: number;
  /** A rejection or a pause inside it. If a failure outranks that and is then allowed, this is how it ends. */
  beneath?: { status: Status; reason?: string };
  /** For an `approve` that waits: the key of its question. */
  asked?: string;
  /** The steps that a revision ran again, each with the entry at which it ended. */
  revised?: { path: string; seq: number }[];
}

/** What `resume` needs to plan the run again. Paths are relative to the project's root, so the folder can move. */
export interface Source {
  /** A team file or name; or the team itself, for a run that had no file. */
  team: string | object;
  cwd: string;
  task?: string;
  inputs: Record<string, unknown>;
  flags: Record<string, unknown>;
}

export interface StepInfo {
  /** Stable across resumes: `port[src/a.js]/check` in an item, `fix#2` for a round, `try~1` for an attempt. */
  path: string;
  /** The path of the step that it is a part, an item, a round or an attempt of. */
  parent?: string;
  id: string;
  kind: string;
  agent?: string;
  /** Paths of the steps that it waits for. */
  needs?: string[];
  /** Its place among the steps, items, rounds or attempts of its parent. Absent: they are in the order they started. */
  order?: number;
  /** Its output is in the `findings` form. */
  findings?: boolean;
}

export type Event =
  /** The first line of every journal. */
  | { type: 'run'; version: number; id: string; team: string; source?: Source }
  /** A process takes the run: once at the start, and once for each resume. */
  | {
      type: 'session';
      pid: number;
      /** Tells this process from a later one with the same id. */
      identity: string;
      mode: Mode;
      /** The ceiling in force, defaults included. */
      budget: Budget;
      /** Absent when the run has no agent. */
      sandbox?: 'bubblewrap' | 'none';
      /** Answers come from a script, not a model. Every view says so. */
      scripted?: boolean;
      /** The flags in force, where a resume has changed them. */
      flags?: Record<string, unknown>;
      /** The team's top-level steps. */
      steps: StepInfo[];
    }
  | ({ type: 'step.start' } & StepInfo)
  /** A skipped step ends without having started. `key` is a hash of its definition and inputs. */
  | ({ type: 'step.end'; key?: string; outcome: Outcome } & StepInfo)
  /** A resumed run takes this step, and all inside it, as it ended before: at the entry numbered `of`. */
  | { type: 'step.reuse'; path: string; of?: number }
  /** The list of an `each`. */
  | { type: 'items'; path: string; key: string; items: unknown[] }
  /** A worker has a slot and starts. A step may have several jobs, one after another. */
  | {
      type: 'job.start';
      path: string;
      role: 'agent' | 'script' | 'verify' | 'judge' | 'resolve';
      /** The prompt, or the script. */
      text: string;
      agent?: string;
      runtime?: string;
      model?: string;
    }
  /** `change`: the workspace before and after a writing agent, for `export`. */
  | {
      type: 'job.end';
      path: string;
      status: Status;
      reason?: string;
      output?: string;
      stderr?: string;
      change?: Change;
    }
  /** In a run on workers: the tree that an isolated step starts from. */
  | { type: 'origin'; path: string; key: string; base: string }
  /** A job is sent to a worker, as the workflow `job`, with this allowance; or what it used has been journaled. */
  | { type: 'remote'; path: string; job: string; held?: Amount; settled?: boolean }
  | { type: 'tool'; path: string; name: string; input: string }
  /** What a hold has set aside now; nothing, once it is closed. If it is left open, it counts as spent. */
  | { type: 'hold'; path: string; hold: number; agent?: string; amount?: Amount }
  /** `estimated`: not a report, but a hold that was lost and counts as spent. */
  | { type: 'usage'; path: string; agent?: string; model?: string; usage: Usage; estimated?: boolean }
  /** An isolated step has done its work, and waits to land. */
  | { type: 'result'; path: string; key: string; outcome: Outcome }
  /** A step takes a worktree of the user's checkout. */
  | { type: 'fork'; path: string; base: string }
  /** A step may write in the user's checkout from here until its `change`. */
  | { type: 'write'; path: string; base: string }
  /**
   * The user's checkout before and after a step wrote in it. For a landing, this is synced before any file changes.
   * One that `cancels` is the reverse of the step's last, which an edit of the user's kept from being made.
   */
  | ({ type: 'change'; path: string; landing?: boolean; cancels?: true } & Change)
  /** Work that did not land: under a ref, or in a worktree if it could not be saved. */
  | { type: 'kept'; path: string; files: string[]; ref?: string; worktree?: string }
  /** A person's answer to an `approve`. */
  | { type: 'decision'; path: string; key: string; decision: 'approve' | 'reject' | 'revise'; note?: string }
  | { type: 'note'; level: 'info' | 'warning'; message: string; path?: string }
  /** Ends a session. `files` is all that the run has changed in the user's checkout, or on `branch`. */
  | {
      type: 'end';
      status: Status;
      reason?: string;
      text: string;
      contributions: Contribution[];
      /** Absent if the run did not look: outside git, or in a team of plain scripts. */
      files?: string[];
      branch?: string;
      /** The tree of the commit on `branch`. */
      tree?: string;
    };

/** A line of the journal. `seq` counts from 1; `time` is in milliseconds since 1970. */
export type Entry = Event & { seq: number; time: number };
