/** Gives a check that has passed as it was run. The journal holds it without secrets and the runner's variables. */
import type { EntryOf } from '../journal/events.ts';
import { lineOf } from '../journal/records.ts';
import { mapStrings } from '../journal/writer.ts';
import { teamsOf, walk } from '../plan/walk.ts';
import { checkKey } from './checks.ts';
import { fillDeferred } from './executors/deferred.ts';
import type { PassedCheck } from './run.ts';
import type { Step } from './step.ts';

/** The variables that the team sets to plain text. Those of the step at `path`, and of those around it, win. */
function writtenFor({ run, context }: Step, path: string): Record<string, string> {
  const line = lineOf(run.state, run.state.steps.get(path));
  const ids = line.flatMap(({ segment }) => (segment.type === 'step' ? segment.id : []));
  const steps = teamsOf(context.plan).flatMap((team) => [...walk(team.steps)]);
  const variables = steps
    .sort((a, b) => ids.lastIndexOf(a.id) - ids.lastIndexOf(b.id))
    .flatMap(({ env }) => Object.entries(env));
  return Object.fromEntries(variables.filter(([, text]) => !text.includes('{{') && !text.includes('${')));
}

export function recall(step: Step, verified: EntryOf<'verified'>): PassedCheck {
  const { passedChecks, secrets, resources } = step.run;
  const ofThisSession = passedChecks.get(verified.check);
  if (ofThisSession) return ofThisSession;

  const { machine, remote } = resources;
  const known = { ...machine.env, ...writtenFor(step, verified.path) };
  const unmask = (text: string): string =>
    text.replace(/\[secret:(\w+)\]/g, (mask, name: string) => {
      const value = known[name];
      if (value === undefined) return mask;
      secrets.notice(name, value, true);
      return value;
    });
  const read = ({ script, timeout, env, workspace }: typeof verified): PassedCheck => ({
    check: { script, timeout },
    env: remote ? env : fillDeferred(env, machine.env, secrets, () => {}),
    settings: workspace,
  });
  // What looks like a mask may be what the check was given, as in an earlier step's output.
  const asJournaled = read(verified);
  return remote || checkKey(asJournaled) === verified.check ? asJournaled : read(mapStrings(verified, unmask));
}
