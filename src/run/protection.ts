/** Which files `protect` keeps an agent from changing. */
import { relative } from 'node:path';
import type { AgentNode } from '../plan/nodes.ts';
import type { Agent } from '../plan/types.ts';
import { inScope } from '../policy/policy.ts';
import type { Step } from './step.ts';

/** The lists of globs whose files an agent may not change. */
export function protectionOf({ context }: Step, { protect = [], readonly }: Agent): string[][] {
  if (readonly || context.bounds.mode === 'admin') return [];
  return [...context.protect, protect].filter((globs) => globs.length > 0);
}

const looked = new WeakSet<AgentNode>();

/** A mistyped glob would leave the tests open unseen. Of a fan-out, only the first item is looked at. */
export async function warnIfNothingGuarded(node: AgentNode, step: Step): Promise<void> {
  const { checkout, base, root, cwd } = step.context.workspace;
  const lists = protectionOf(step, node.agent);
  if (lists.length === 0 || !checkout || !base || looked.has(node)) return;
  looked.add(node);
  const files = await checkout.repo.filesIn(base);
  for (const globs of lists) {
    if (files.some(await inScope(globs, relative(root, cwd)))) continue;
    step.run.noteOnce('warning', `\`protect\` (${globs.join(', ')}) matches no file, and so guards none`);
  }
}
