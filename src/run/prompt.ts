/** Turns an agent or a script, and what its step was given, into a job. */
import { workPath } from '../core/path.ts';
import { asText } from '../language/answers.ts';
import { prompt } from '../language/prompts.ts';
import { renderEnv } from '../language/template.ts';
import type { AgentNode, ScriptNode, Task } from '../plan/nodes.ts';
import type { Agent, Plan, Template } from '../plan/types.ts';
import { policyFor } from '../policy/policy.ts';
import type { AgentJob } from '../runtimes/types.ts';
import { deferring } from './executors/deferred.ts';
import type { ScriptJob } from './executors/types.ts';
import { protectionOf } from './protection.ts';
import { type Result, varsOf, viewOf } from './result.ts';
import type { Followed, Input, Step } from './step.ts';

const LONGEST_DIFF = 200_000;

const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');

/** A finished step, as a prompt shows it. */
export function showStep(id: string, result: Result): string {
  const { output, diff, files, ok, stderr } = viewOf(result);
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

export function taskText(step: Step, task: Task): string {
  if (task === 'of-the-run') return step.context.names.task;
  if ('brief' in task) return paragraphs(step.render(task.brief), taskText(step, task.rest));
  return 'text' in task ? task.text : step.render(task.template);
}

/** The task and the steps that it follows, parted into what every item of the nearest fan-out is told, and the rest. */
function taskAndContext(
  step: Step,
  task: Task,
  followed: Followed[],
): { brief?: string; shared: string; task: string } {
  const { brief, rest } = typeof task === 'object' && 'brief' in task ? task : { brief: undefined, rest: task };
  const depth = step.segments.findLastIndex(({ type }) => type === 'item');
  const outside = followed.filter(({ parent }) => parent.segments.length <= depth);
  const inside = followed.filter(({ parent }) => parent.segments.length > depth);
  const show = ({ node, result }: Followed): string => showStep(node.step.id, result);
  const rendered = brief && step.render(brief);
  return {
    brief: rendered,
    shared: paragraphs(rendered, ...outside.map(show)),
    task: paragraphs(taskText(step, rest), ...inside.map(show)),
  };
}

/** The `env` of a step or an agent, rendered and expanded. */
function renderVariables(step: Step, variables: Record<string, Template>): Record<string, string> {
  const { secrets, resources } = step.run;
  const { names, plan, env } = step.context;
  const entries = Object.entries(variables).map(([name, template]) => {
    const render = (from: NodeJS.ProcessEnv): string => renderEnv(template, varsOf(names), plan.partials, from);
    if (resources.remote) return [name, deferring(name, template, resources.machine.env, env, secrets, render)];
    const value = render({ ...resources.machine.env, ...env });
    // A step's output is no secret for being passed in a variable called CACHE_KEY.
    if (!template.includes('{{')) secrets.notice(name, value);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

/** The step's variables with these added, where no value of the runner's environment is filled in. */
function unexpanded(step: Step, variables: Record<string, Template>): Record<string, string> {
  const { names, plan } = step.context;
  const outer = step.context.unexpanded();
  const standIns = Object.keys(step.run.resources.machine.env).map((name) => [name, `\0${name}\0`]);
  const from = { ...Object.fromEntries(standIns), ...outer };
  const own = Object.entries(variables).map(([name, text]) => [
    name,
    renderEnv(text, varsOf(names), plan.partials, from),
  ]);
  return { ...outer, ...Object.fromEntries(own) };
}

export const withEnv = (step: Step, variables: Record<string, Template>): Step =>
  step.with({
    env: { ...step.context.env, ...renderVariables(step, variables) },
    unexpanded: () => unexpanded(step, variables),
  });

export const scriptJob = ({ script, stdin, cwd }: ScriptNode, step: Step): ScriptJob => ({
  kind: 'script',
  script,
  stdin: stdin === undefined ? undefined : step.render(stdin),
  cwd,
  env: step.context.env,
});

/** An agent that can dispatch is told whom to. */
function instructionsOf({ instructions, tools, readonly }: Agent, plan: Plan): string | undefined {
  if (!tools?.includes('dispatch')) return instructions;
  const agents = Object.values(plan.agents).filter((other) => other.readonly || !readonly);
  return paragraphs(instructions, prompt('roster', { agents }));
}

function hasNews(result: Result): boolean {
  const { ok, diff, output } = viewOf(result);
  return !ok || diff !== '' || asText(output) !== '';
}

function feedbackFor({ segments }: Step, { feedback }: Input): Input['feedback'] {
  const isMeant = segments.some((segment) => segment.type === 'step' && segment.id === feedback?.to);
  return feedback?.to === undefined || isMeant ? feedback : undefined;
}

/** The answers of the items that the step's own waited for. */
function showAfter({ after }: Input): string | undefined {
  const items = after.flatMap(({ name, result: { value } }) => {
    const answer = value.contributions.map(({ text }) => text).join('\n\n') || asText(value.output);
    return answer ? { name, answer } : [];
  });
  return items.length > 0 ? prompt('after', { items }) : undefined;
}

export function agentJob(node: AgentNode, step: Step, input: Input): AgentJob {
  const { followed, lastRound } = input;
  const feedback = feedbackFor(step, input);
  const { plan, names, bounds, env } = step.context;
  const { shows, schema } = node;
  const agent = {
    ...step.run.resources.withRuntime(node.agent, plan),
    scope: node.agent.scope?.map((glob) => step.render(glob)),
    protect: node.agent.protect?.map((glob) => step.render(glob)),
    instructions: instructionsOf(node.agent, plan),
  };
  const { scope } = policyFor(bounds, agent);
  const steps = shows.followed ? followed.filter(({ result }) => hasNews(result)) : [];
  const { brief, shared, task } = taskAndContext(step, node.task, steps);
  const round =
    shows.lastRound &&
    lastRound?.to === node.id &&
    prompt('last-round', { round: names.round, step: showStep('last-round', lastRound.result) });
  const format = schema && prompt('answer-format', { schema: JSON.stringify(schema) });

  const answers = feedback?.answers ?? (shows.ownLastAnswer ? names.last(node.id)?.value.contributions : undefined);
  const work = workPath(step.segments);
  const own = answers?.findLast((answer) => answer.work === work);
  // After feedback to a group, the steps before this one have run again, and its conversation has not seen them.
  const conversation = feedback && !feedback.direct ? undefined : own?.conversation;
  return {
    kind: 'agent',
    agent,
    prompt: paragraphs(
      shared,
      task,
      node.role === 'agent' && showAfter(input),
      scope && prompt('scope', { scope }),
      ...protectionOf(step, agent).map((protect) => prompt('protect', { protect })),
      own?.text && prompt('earlier-answer', { answer: own.text }),
      round,
      feedback?.text,
      format,
    ),
    shared: shared || undefined,
    brief,
    followUp:
      conversation === undefined ? undefined : { conversation, prompt: paragraphs(feedback?.text ?? round, format) },
    schema,
    providers: plan.providers,
    env: { ...renderVariables(step, node.agent.env), ...env },
  };
}
