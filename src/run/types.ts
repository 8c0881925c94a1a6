import type { Change, Checkout, Worktree } from '../git/types.ts';
import type { Event, Outcome, StepInfo } from '../journal/events.ts';
import type { StepView, Vars } from '../language/types.ts';
import type { Account } from '../models/ledger.ts';
import type { Agent, Mode, Node, Plan } from '../plan/types.ts';
import type { Dispatch, ErrorStreaks } from '../policy/loops.ts';
import type { Secrets } from '../policy/secrets.ts';
import type { StepCache } from './cache.ts';
import type { Clock } from './clock.ts';
import type { History } from './history.ts';
import type { Executor } from './jobs/types.ts';
import type { Lease, Slots } from './slots.ts';

/** An outcome, with what only the running process needs. */
export interface Done extends Outcome {
  /** The journal line at which it ended. A step that runs again gets a new one, so its dependents run again too. */
  seq?: number;
  /** What to show the agent if it tries again. */
  feedback?: string;
  denied?: string[];
}

/** A finished step, as later ones see it. */
export interface Seen extends StepView {
  session?: string;
  changes?: Change[];
}

export interface Followed {
  node: Node;
  seen: Seen;
  /** Where it ran, for a revision. */
  context: Context;
}

/** Why an agent is being asked again. */
export interface Feedback {
  text: string;
  answer?: unknown;
  session?: string;
  /** For a revision: where the step first ran. */
  of?: Context;
}

/** All that a step comes after. */
export interface Trail {
  /** The journal line at which the step before it ended, or a hash of several. */
  after: number | string;
  /** For the cache: a hash of the changes made. */
  changes: string;
}

export interface Workspace {
  root: string;
  cwd: string;
  /** Absent outside git, and in a run that has no use for git. */
  checkout?: Checkout;
  /** Set unless this is the user's own folder. */
  worktree?: Worktree;
  /** Nothing done here lands. */
  throwaway?: boolean;
  /** For work that must take turns: redoing after a conflict, and writing outside git. */
  turn: Slots;
}

export type Decision = { decision: 'approve' | 'reject' | 'revise'; note?: string };

export interface Question {
  path: string;
  message: string;
  /** The output and the diff that are to be approved. */
  subject: string;
  revisable: boolean;
  /** The run paused at this very question, so an answer given to `resume` is for it. */
  awaited: boolean;
  signal: AbortSignal;
}

/** What all steps of a run share. */
export interface Run {
  id: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  limits: Plan['limits'];
  secrets: Secrets;
  history: History;
  slots: Slots;
  clock: Clock;
  streaks: ErrorStreaks;
  cache?: StepCache;
  /** Jobs are done on other machines. */
  remote: boolean;
  sandboxed: boolean;
  protectedPaths: string[];
  step: Handler;
  execute: Executor;
  /** The agent with its runtime chosen. */
  ready(agent: Agent, plan: Plan): Agent & { runtime: string };
  /** Waits until the next agent may be launched. */
  stagger(runtime: string, signal: AbortSignal): Promise<void>;
  /** Undefined when nobody is there to answer. */
  ask(question: Question): Promise<Decision | undefined>;
  /** Journals an event and gives its line. If the journal cannot be written, the run halts. */
  emit(event: Event): number;
  note(level: 'info' | 'warning', message: string, path?: string): void;
  /** Journals an event and syncs it to disk, or throws. */
  commit(event: Event): void;
  /** Ends the whole run as failed. */
  halt(reason: string): void;
}

/** Where a step stands. Each layer passes a copy inwards. */
export interface Context {
  run: Run;
  plan: Plan;
  info: StepInfo;
  vars: Vars;
  /** The steps that it directly follows. */
  followed: Followed[];
  trail: Trail;
  workspace: Workspace;
  account: Account;
  signal: AbortSignal;
  mode: Mode;
  depth: number;
  ancestors: Dispatch[];
  /** The `env` of the step and those around it, rendered. */
  env: Record<string, string>;
  cache: boolean;
  /** What the step holds while it works, and lends while it waits on a dispatch. */
  leases: Lease[];
  /** The workspace's tree when the step began. */
  base?: string;
  /** What its worktree is to hold, and what its work is measured from, if not the workspace as it is. */
  start?: Change;
  feedback?: Feedback;
  /** For the first agent of a loop: the round before. */
  recap?: { to: string; seen: Seen };
  /** Tells one try of a step from another at the same path. */
  attempt?: string;
  role?: 'judge' | 'resolve';
}

export type Handler<N extends Node = Node> = (node: N, context: Context) => Promise<Done>;
export type Modifier = (next: Handler) => Handler;
