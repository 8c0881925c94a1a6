import type { StepView } from './types.ts';

/** How a step that has not run reads. */
export const SKIPPED: StepView = {
  output: '',
  ok: false,
  skipped: true,
  exitCode: null,
  stderr: '',
  diff: '',
  files: [],
};
