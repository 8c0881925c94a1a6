/** A finished step, as templates and expressions see it. */
export interface StepView {
  output: unknown;
  ok: boolean;
  status: string;
  reason: string;
  cause: string;
  branch: string;
  base: string;
  items: unknown[];
  skipped: boolean;
  exitCode: number | null;
  stderr: string;
  diff: string;
  files: string[];
}

/** The run. How it has ended is known only in `finally`. */
export interface RunView {
  id: string;
  artifacts: string;
  diff: string;
  status?: string;
  reason?: string;
  cause?: string;
  cost?: number | null;
}

/** The names in reach of a template or an expression. Steps are looked up, so a run of 100,000 copies none. */
export interface Vars {
  task: string;
  inputs: Record<string, unknown>;
  /** Undefined for a step that has not run, which reads as a skipped one. */
  steps(id: string): StepView | undefined;
  /** The round before; undefined in the first. */
  last(id: string): StepView | undefined;
  run?: RunView;
  previous?: StepView;
  item?: unknown;
  /** From 0. */
  index?: number;
  /** From 1. */
  round?: number;
  self?: StepView;
}
