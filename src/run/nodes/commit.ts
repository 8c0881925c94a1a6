import { crashed } from '../../core/verdict.ts';
import type { CommitNode } from '../../plan/nodes.ts';
import { landedIn, type Result, succeeded } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** The message is for all of the step's change that no commit inside it has taken. */
export default async function commit({ id, message, body }: CommitNode, step: Step, input: Input): Promise<Result> {
  const result = await step.enter(body, input);
  const { edits } = result;
  const changes = landedIn(edits);
  const last = changes.at(-1);
  if (!succeeded(result) || !last || edits.state !== 'landed') return result;
  try {
    const text = (await step.ended(id, result)).render(message).trim() || step.path;
    const inner = last.commits ?? [];
    const named = inner.slice(0, inner.findLastIndex((one) => one.message !== undefined) + 1);
    const commits = [...named, { base: last.base, tree: last.tree, message: text }];
    return { ...result, edits: { ...edits, changes: changes.with(-1, { ...last, commits }) } };
  } catch (error) {
    return { ...result, verdict: crashed(error) };
  }
}
