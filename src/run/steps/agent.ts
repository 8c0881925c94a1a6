import { asText } from '../../language/answers.ts';
import { prompt } from '../../language/prompts.ts';
import { render } from '../../language/template.ts';
import type { Agent, AgentNode, Plan } from '../../plan/types.ts';
import { jobRefusal } from '../../policy/admit.ts';
import type { AgentJob } from '../../runtimes/types.ts';
import { runJob } from '../jobs/run.ts';
import { renderVariables } from '../modifiers/env.ts';
import type { Context, Handler, Seen } from '../types.ts';

const LONGEST_DIFF = 200_000;

/** A step that the runner itself gives an agent, such as judging. */
export const errand = (agent: Agent, task: string): AgentNode => ({
  kind: 'agent',
  id: agent.name,
  agent,
  task,
  literal: true,
  context: false,
  leader: true,
  needs: [],
  follows: [],
  env: {},
  maxRounds: 1,
  retries: 0,
  onConflict: 'fail',
  allowFailure: false,
  parallel: true,
});

/** A finished step, as a prompt shows it. */
export function contextOf(id: string, { output, diff, files, ok, stderr }: Seen): string {
  const long = Buffer.byteLength(diff) > LONGEST_DIFF;
  const step = {
    id,
    ok,
    output: asText(output),
    stderr: ok ? '' : stderr,
    diff: long ? '' : diff,
    files: long ? files : [],
  };
  return prompt('context', { step });
}

export const taskOf = ({ task, literal }: AgentNode, { vars, plan }: Context): string =>
  task === undefined ? vars.task : literal ? task : render(task, vars, plan.partials);

export const scopeOf = ({ agent }: AgentNode, { vars, plan }: Context): string[] | undefined =>
  agent.scope?.map((glob) => render(glob, vars, plan.partials));

const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');

/** An agent that can dispatch is told whom to. */
function instructionsOf({ instructions, tools, readonly }: Agent, plan: Plan): string | undefined {
  if (!tools?.includes('dispatch')) return instructions;
  const agents = Object.values(plan.agents).filter((other) => other.readonly || !readonly);
  return paragraphs(instructions, prompt('roster', { agents }));
}

export function agentJob(node: AgentNode, context: Context): AgentJob {
  const { run, plan, vars, feedback, recap } = context;
  const scope = scopeOf(node, context);
  const worthShowing = ({ seen }: { seen: Seen }): boolean =>
    !seen.ok || seen.diff !== '' || asText(seen.output) !== '';
  const followed = node.context ? context.followed.filter(worthShowing) : [];
  const steps = followed.map(({ node, seen }) => contextOf(node.id, seen));
  const lastRound =
    recap?.to === node.id &&
    !node.unaided &&
    prompt('last-round', { round: vars.round, step: contextOf('last-round', recap.seen) });
  const limits = scope && context.mode !== 'admin' && prompt('scope', { scope });
  const format = node.output && !node.choose && prompt('answer-format', { schema: JSON.stringify(node.output) });

  const before: Seen | undefined = node.revises ? vars.last(node.id) : undefined;
  const answer = feedback ? feedback.answer : before?.output;
  const earlier = answer != null && answer !== '' && prompt('earlier-answer', { answer: asText(answer) });
  const session = feedback ? feedback.session : before?.session;
  return {
    kind: 'agent',
    agent: { ...run.ready(node.agent, plan), scope, instructions: instructionsOf(node.agent, plan) },
    prompt: paragraphs(taskOf(node, context), ...steps, limits, earlier, lastRound, feedback?.text, format),
    followUp:
      session === undefined
        ? undefined
        : { conversation: session, prompt: paragraphs(feedback?.text ?? lastRound, format) },
    schema: node.choose ? undefined : node.output,
    providers: plan.providers,
    env: { ...renderVariables(node.agent.env, context), ...context.env },
  };
}

export const agent: Handler<AgentNode> = async (node, context) => {
  const { run, mode, ancestors } = context;
  const { name } = node.agent;
  const task = taskOf(node, context);
  const refusal = jobRefusal(node.agent, task, { mode, ancestors, streaks: run.streaks });
  if (refusal) return { status: 'refused', reason: refusal };

  const job = agentJob(node, context);
  await run.stagger(job.agent.runtime, context.signal);
  const inner = { ...context, ancestors: [...ancestors, { agent: name, task }] };
  const done = await runJob(job, inner, context.role ?? 'agent', node.parallel);
  if (done.status === 'failed' && !context.signal.aborted) run.streaks.report(name, done.reason);
  if (done.status !== 'succeeded') return done;
  run.streaks.report(name);
  return node.leader ? done : { ...done, contributions: [{ agent: name, text: done.output as string }] };
};
