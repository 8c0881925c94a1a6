import { asText } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import { render } from '../../language/template.ts';
import type { ApproveNode } from '../../plan/types.ts';
import { hash, stepKey } from '../keys.ts';
import { endedBy, passes, seen, together } from '../outcome.ts';
import { interruption } from '../signals.ts';
import type { Done, Handler, Seen } from '../types.ts';

/** Asks a person. A revision runs the step before again, and then they are asked again. */
export const approve: Handler<ApproveNode> = async (node, context) => {
  const { run, info, signal, plan } = context;
  const before = context.followed.at(-1);
  const revisions: Done[] = [];
  let subject: Seen | undefined = before?.seen;
  let revised: Record<string, Seen> = {};
  const end = async (done: Done): Promise<Done> => ({
    ...done,
    ...(await together(revisions, context)),
    output: subject?.output,
    // Later steps see the revised step, and its diff passes through this one as its output does.
    inner: { ...revised, ...(subject && done.status === 'succeeded' && { [node.id]: { ...subject, ok: true } }) },
  });

  for (;;) {
    const key = hash(stepKey(node, context), revisions.at(-1)?.seq);
    const steps = (id: string): Seen | undefined => revised[id] ?? context.vars.steps(id);
    const message = render(node.message, { ...context.vars, steps, previous: subject }, plan.partials);
    const past = run.history.all('decision', info.path, key).at(-1);
    const shown = [asText(subject?.output), subject?.diff].filter(Boolean).join('\n\n');
    const question = { path: info.path, message, subject: shown, revisable: !!before?.again, signal };
    const answer = past ?? (await run.clock.during('asking', () => run.ask(question)));
    if (signal.aborted) return end(interruption(signal));
    if (!answer) return end({ status: 'paused', reason: message });
    const { decision, note } = answer;
    if (decision === 'revise' && !before?.again)
      return end({ status: 'paused', reason: `${message} (no step before it can be revised)` });
    const seq = past?.seq ?? run.emit({ type: 'decision', path: info.path, key, decision, note });
    if (decision === 'approve') return end({ status: 'succeeded' });
    if (decision === 'reject' || !before?.again || !subject)
      return end({ status: 'rejected', reason: 'a person rejected it' });

    const feedback = { text: prompt('revise', { note }), answer: subject.output, session: subject.session };
    const done = await before.again(feedback, { ...context.trail, seq });
    revisions.push(done);
    if (!passes(done)) return end(endedBy(before.id, done));
    subject = seen({ ...done, ...(await together([subject, done], context)) });
    revised = { ...done.inner, [before.id]: subject };
  }
};
