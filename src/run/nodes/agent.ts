import { relative } from 'node:path';
import { workPath } from '../../core/path.ts';
import { failed, type Problem } from '../../core/verdict.ts';
import { prompt } from '../../language/prompts.ts';
import type { AgentNode } from '../../plan/nodes.ts';
import { policyFor, scopeViolation } from '../../policy/policy.ts';
import type { AgentJob } from '../../runtimes/types.ts';
import { describe } from '../edits.ts';
import { touchedSince } from '../glob.ts';
import { type JobResult, runJob } from '../job.ts';
import { agentJob, taskText } from '../prompt.ts';
import { type Result, resultOf, succeeded, verdictIn } from '../result.ts';
import { changesBy, replay, unusedAnswer } from '../resume.ts';
import type { Input, Step } from '../step.ts';

/** An answer that was paid for before the step was cut short, with its edits back in the workspace. */
async function earlierAnswer(step: Step, input: Input): Promise<JobResult | undefined> {
  const { run, record, path } = step;
  const job = record?.jobs.length ? unusedAnswer(run.state, record, step.keys(input.tries)[0]) : undefined;
  if (!job) return undefined;
  const { workspace } = step.context;
  // The user's checkout also holds the edits of the tries that came after it.
  const later = workspace.worktree ? [] : (record?.jobs.filter(({ seq }) => seq > job.seq) ?? []);
  if (!(await replay(changesBy([job, ...later]), workspace))) return undefined;
  run.emit({ type: 'job.reuse', path, of: job.seq });
  const { output, stderr = '', conversation, denied } = job;
  return { ...resultOf(verdictIn(job), { output, stderr }), conversation, denied };
}

/** The files that the step has changed in all its tries so far. */
async function changedFiles(step: Step): Promise<string[]> {
  const { checkout, base, cwd } = step.context.workspace;
  const [first = step.record] = step.record?.reusedJobs ?? [];
  if (!checkout || !base) return touchedSince(first?.start ?? 0, cwd);
  const { files } = await describe(step, { base, tree: await checkout.snapshot() });
  return files;
}

/** Holds a writing agent's answer against what it changed: nothing outside its `scope`, and not nothing if denied. */
async function checkWork(step: Step, { agent }: AgentJob, denied: string[] = []): Promise<Problem | undefined> {
  const { bounds, workspace } = step.context;
  const { scope } = policyFor(bounds, agent);
  if (!scope && denied.length === 0) return undefined;
  const files = await changedFiles(step);
  if (denied.length > 0 && files.length === 0 && changesBy(step.record?.reusedJobs).length === 0) {
    return failed('denied', `it was denied ${[...new Set(denied)].join(', ')}, and changed nothing`);
  }
  const violation = scope && (await scopeViolation(files, scope, relative(workspace.root, workspace.cwd)));
  return violation ? failed('scope', violation) : undefined;
}

/** A writer's `git diff` starts empty, and its task may be about what it would have shown. */
function withWorkspaceNote(job: AgentJob, { run, context }: Step): AgentJob {
  const told = context.workspace.worktree?.uncommitted && !job.agent.readonly && !run.resources.remote;
  return told ? { ...job, prompt: `${job.prompt}\n\n${prompt('uncommitted')}` } : job;
}

export default async function agent(node: AgentNode, step: Step, input: Input): Promise<Result> {
  const { role, timeout, parallel } = node;
  const job = withWorkspaceNote(agentJob(node, step, input), step);
  const request = { job, role, timeout, agent: { planned: node.agent, task: taskText(step, node.task), parallel } };
  const { conversation, denied, ...result } =
    (await earlierAnswer(step, input)) ?? (await runJob(step, request, input));
  if (!succeeded(result)) return result;

  const text = result.value.output as string;
  const answer = {
    agent: node.agent.name,
    text,
    work: workPath(step.segments),
    leader: node.leader || undefined,
    conversation,
  };
  const problem = node.agent.readonly ? undefined : await checkWork(step, job, denied);
  return resultOf(problem ?? result.verdict, { ...result.value, contributions: [answer] });
}
