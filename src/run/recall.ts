/** Gives a check that has passed as it was run. The journal holds it without secrets and the runner's variables. */
import type { EntryOf } from '../journal/events.ts';
import { fillDeferred } from './executors/deferred.ts';
import type { PassedCheck } from './run.ts';
import type { Step } from './step.ts';

export function recall(step: Step, verified: EntryOf<'verified'>): PassedCheck {
  const { passedChecks, secrets, resources } = step.run;
  const ofThisSession = passedChecks.get(verified.check);
  if (ofThisSession) return ofThisSession;

  const { script, timeout, flaky, env, workspace } = secrets.reveal(verified);
  return {
    check: { script, timeout, flaky },
    env: resources.remote ? env : fillDeferred(env, resources.machine.env, secrets, () => {}),
    settings: workspace,
  };
}
