import { asText } from '../../language/answers.ts';
import { render } from '../../language/template.ts';
import type { ApproveNode } from '../../plan/types.ts';
import { hash, stepKey } from '../keys.ts';
import { passes, together } from '../outcome.ts';
import { revise } from '../revise.ts';
import { interruption } from '../signals.ts';
import type { Done, Handler, Seen } from '../types.ts';

/** Asks a person. A revision runs the step before again, and then they are asked again. */
export const approve: Handler<ApproveNode> = async (node, context) => {
  const { run, info, signal, plan } = context;
  const { path } = info;
  const before = context.followed.at(-1);
  const revisions: Done[] = [];
  const revised: Record<string, Seen> = {};
  const steps = (id: string): Seen | undefined => revised[id] ?? context.vars.steps(id);
  let subject = before?.seen;
  const end = async (done: Done): Promise<Done> => ({
    ...done,
    ...(await together(revisions, context)),
    output: subject?.output,
    // Later steps see the revised step, and its diff passes through this one as its output does.
    inner: { ...revised, ...(subject && done.status === 'succeeded' && { [node.id]: { ...subject, ok: true } }) },
  });

  for (;;) {
    const key = hash(stepKey(node, context), revisions.at(-1)?.seq);
    const vars = { ...context.vars, steps, previous: subject };
    const message = render(node.message, vars, plan.partials);
    const past = run.history.all('decision', path, key).at(-1);
    const asked = past ? undefined : run.history.takePause(path);
    if (asked && asked !== key) {
      const changed = 'this step or one before it has changed since the pause, so the question is asked anew';
      run.note('warning', changed, path);
    }
    const shown = [asText(subject?.output), subject?.diff].filter(Boolean).join('\n\n');
    const question = { path, message, subject: shown, revisable: !!before, awaited: asked === key, signal };
    const answer = past ?? (await run.clock.during('asking', () => run.ask(question)));
    if (signal.aborted) return end(interruption(signal));
    if (!answer) return end({ status: 'paused', reason: message, asked: key });
    const { decision, note } = answer;
    if (decision === 'revise' && !before)
      return end({ status: 'paused', reason: `${message} (no step before it can be revised)`, asked: key });
    const after = past?.seq ?? run.emit({ type: 'decision', path, key, decision, note });
    if (decision === 'approve') return end({ status: 'succeeded' });
    if (decision === 'reject' || !before) return end({ status: 'rejected', reason: 'a person rejected it' });

    const done = await revise(before, note, { ...context, vars, trail: { ...context.trail, after } });
    revisions.push(done);
    if (!passes(done)) return end({ status: done.status, fatal: done.fatal, reason: done.reason });
    Object.assign(revised, done.inner);
    subject = revised[before.node.id];
  }
};
