import { workPath } from '../../core/path.ts';
import { essentialsOf, hash } from '../../plan/fingerprint.ts';
import type { CacheNode } from '../../plan/nodes.ts';
import { policyFor, protectedViolation } from '../../policy/policy.ts';
import { checkoutOf } from '../edits.ts';
import { agentJob, scriptJob } from '../prompt.ts';
import { type Result, succeeded } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** Whether this run could have made these edits itself: its mode may allow less than that of the run which did. */
async function fits({ leaf }: CacheNode, step: Step, { edits }: Result): Promise<boolean> {
  if (edits.state !== 'pending') return true;
  const policy = policyFor(step.context.bounds, leaf.kind === 'agent' ? leaf.agent : undefined);
  if (protectedViolation(policy, edits.files)) return false;
  const checkout = checkoutOf(step);
  return (await checkout.repo.merge(edits.change, await checkout.snapshot())).conflicts.length === 0;
}

/** Reuses a job's output and edits from another run. */
export default async function cache(node: CacheNode, step: Step, input: Input): Promise<Result> {
  const { run, path } = step;
  const { leaf, body } = node;
  // The cached work may be the very work that conflicted.
  if (!run.cache || input.tries.some(({ type }) => type === 'conflict')) return step.enter(body, input);

  const job = leaf.kind === 'agent' ? agentJob(leaf, step, input) : scriptJob(leaf, step);
  const asked = job.kind === 'agent' ? [essentialsOf(job.agent), job.prompt, job.schema, job.providers, job.env] : job;
  const key = hash(node.fingerprint, asked, input.trail.changes, step.context.names.round, input.tries);
  const hit = await run.cache.read(key);
  if (hit && (await fits(node, step, hit))) {
    run.emit({ type: 'cached', path });
    const work = workPath(step.segments);
    const contributions = hit.value.contributions.map((answer) => ({ ...answer, work, conversation: undefined }));
    return { ...hit, value: { ...hit.value, contributions } };
  }
  const result = await step.enter(body, input);
  if (succeeded(result)) await run.cache.write(key, result);
  return result;
}
