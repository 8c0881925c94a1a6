import { isOrdinaryFailure, isProblem } from '../../core/verdict.ts';
import { prompt } from '../../language/prompts.ts';
import type { Check, RetryNode } from '../../plan/nodes.ts';
import { listed } from '../../policy/policy.ts';
import { runCheck } from '../job.ts';
import { type Result, succeeded } from '../result.ts';
import { again, type Input, type Step } from '../step.ts';

/** The end of a long log is what tells why it failed. */
const MOST_SHOWN = 30_000;

function explain({ script }: Check, { value }: Result): string {
  const log = [value.output, value.stderr].filter(Boolean).join('\n');
  const cut = Math.max(0, log.length - MOST_SHOWN);
  return prompt('verify-failed', { script, exitCode: value.exitCode, log: log.slice(cut), cut });
}

/** In a worktree, the tree that the check was given is the one that lands. */
async function verify(check: Check, undo: boolean, step: Step, input: Input): Promise<Result> {
  const worktree = undo ? step.context.workspace.worktree : undefined;
  const before = await worktree?.snapshot();
  const result = await runCheck(step, check, input);
  const undone = worktree && before ? await worktree.restore(before) : [];
  if (undone.length > 0) {
    step.note('warning', `verify changed ${listed(undone)}, which was undone; to keep such edits, make them in a step`);
  }
  return result;
}

/** One try, with what to tell the next if it has failed. */
async function attempt(node: RetryNode, step: Step, input: Input): Promise<{ result: Result; feedback?: string }> {
  const result = await step.enter(node.body, input);
  const { verdict } = result;
  if (node.ownScope && isProblem(verdict) && verdict.cause === 'scope') {
    return { result, feedback: prompt('out-of-scope', { violation: verdict.reason }) };
  }
  if (!node.check || !succeeded(result)) return { result };
  const checked = await verify(node.check, node.undoesCheck, step, input);
  if (succeeded(checked)) return { result };
  return { result: { ...result, verdict: checked.verdict }, feedback: explain(node.check, checked) };
}

/** Runs `verify` on the work, and tries again in the same place. After a failed check the agent is shown why. */
export default async function retry(node: RetryNode, step: Step, input: Input): Promise<Result> {
  let { result, feedback } = await attempt(node, step, input);
  for (let number = 1; number <= node.retries; number++) {
    const { verdict } = result;
    if (!isOrdinaryFailure(verdict) || verdict.outranks || step.interruption) break;
    step.note('info', `${verdict.reason}; retry ${number} of ${node.retries}`);
    ({ result, feedback } = await attempt(node, step, again(input, { type: 'retry', number }, result, feedback)));
  }
  return result;
}
