import { prompt } from '../language/prompts.ts';
import { walk } from '../plan/walk.ts';
import { extend } from './keys.ts';
import { endedBy, passes, seen, together } from './outcome.ts';
import type { Context, Done, Followed, Seen } from './types.ts';

const readsNotes = ({ node }: Followed): boolean =>
  [...walk([node])].some(({ kind }) => kind === 'agent' || kind === 'team');

/** A script or a gate cannot act on a note, so the note goes back through it, if there is an agent to reach. */
function sourceOf(step: Followed): Followed | undefined {
  const before = readsNotes(step) ? undefined : step.context.followed.at(-1);
  return before && (readsNotes(before) || sourceOf(before)) ? before : undefined;
}

/** Runs a step again for a person's note. The outcome's `inner` holds each step that ran, as it now stands. */
export async function revise(step: Followed, note: string | undefined, asker: Context): Promise<Done> {
  const { node, context } = step;
  const source = sourceOf(step);
  const earlier = source && (await revise(source, note, asker));
  if (earlier && !passes(earlier)) return earlier;

  const steps = (id: string): Seen | undefined => earlier?.inner?.[id] ?? asker.vars.steps(id);
  const followed = context.followed.map((other) => ({ ...other, seen: steps(other.node.id) ?? other.seen }));
  const was = steps(node.id) ?? step.seen;
  const feedback = { text: prompt('revise', { note }), answer: was.output, session: was.session, of: context };
  const done = await context.run.step(node, {
    ...context,
    followed,
    vars: { ...context.vars, steps, previous: followed.at(-1)?.seen },
    trail: earlier ? extend(asker.trail, earlier, context) : asker.trail,
    feedback: earlier ? undefined : feedback,
  });
  const ran = { revised: done.seq ? [{ path: context.info.path, seq: done.seq }] : undefined };
  const view = seen({ ...done, ...(await together([was, done], context)) });
  return {
    ...done,
    ...(await together([earlier ?? {}, done, ran], context)),
    ...(!passes(done) && endedBy(node.id, done)),
    inner: { ...earlier?.inner, [node.id]: view, ...done.inner },
  };
}
