/**
 * Which result of an earlier session stands for a step. It is one of these, unless `--redo` has come since:
 *
 * - One with the same key, or that an earlier session took over under that key.
 * - For an agent in an item, one for which it was given the very same prompt and settings.
 * - With `--keep-finished`, any success of an agent, a script or a question.
 */
import type { EntryOf } from '../journal/events.ts';
import { lineOf, type RunState, type StepRecord } from '../journal/records.ts';
import { fingerprintOf, hash, READS_NOTHING } from '../plan/fingerprint.ts';
import { type Inner, kindFor } from '../plan/kinds.ts';
import type { AgentNode } from '../plan/nodes.ts';
import type { AgentStep, Plan, PlannedStep } from '../plan/types.ts';
import { agentJob, withEnv } from './prompt.ts';
import { fromOutcome } from './result.ts';
import { stillHolds } from './resume.ts';
import type { Input, Reuse, Step, Visit } from './step.ts';

type End = EntryOf<'step.end'>;

const settings = new WeakMap<AgentStep, string>();

/** A hash of all in a step that is neither rendered for its job, nor its place among the others. */
function settingsOf(step: AgentStep, plan: Plan): string {
  const place = { needs: [], follows: [], if: undefined, key: undefined, after: undefined };
  const rendered = {
    task: undefined,
    brief: undefined,
    env: {},
    context: false,
    reads: { ...step.reads, work: READS_NOTHING },
  };
  const known = settings.get(step) ?? fingerprintOf({ ...step, ...place, ...rendered }, plan);
  settings.set(step, known);
  return known;
}

/** A hash of what an agent in an item is given. The later rounds of a loop cannot be known ahead. */
function contentOf(planned: PlannedStep, step: Step, input: Input): string | undefined {
  const inItem = step.segments.some(({ type }) => type === 'item');
  if (!inItem || planned.kind !== 'agent' || planned.each || planned.until) return undefined;
  const node = kindFor('agent').lower(planned, {} as Inner) as AgentNode;
  const { prompt, env } = agentJob(node, withEnv(step, planned.env), input);
  const given = step.run.secrets.mask(JSON.stringify([prompt, env, step.context.names.item]));
  return hash(settingsOf(planned, step.context.plan), given);
}

/** The latest end that one of these entries is, or takes over. */
function endAmong({ log }: StepRecord, fits: (entry: End | EntryOf<'step.reuse'>) => boolean): End | undefined {
  const found = log.findLast((entry) => (entry.type === 'step.end' || entry.type === 'step.reuse') && fits(entry));
  return (found?.type === 'step.reuse' ? log.find(({ seq }) => seq === found.of) : found) as End | undefined;
}

/** The files are what a read-only agent is really given. */
const hasEdited = ({ trees, sessions }: RunState): boolean =>
  [...trees.values()].some(({ session, base, tree }) => session === sessions && base !== tree);

function changedEnd(planned: PlannedStep, step: Step, { visit, content }: Visit): End | undefined {
  const { state, resuming } = step.run;
  const record = step.record as StepRecord;
  const asked = Math.max(...lineOf(state, record).flatMap(({ redoAt = 0, outdatedAt = 0 }) => [redoAt, outdatedAt]));
  const end = endAmong(record, (entry) => entry.key !== undefined && entry.visit === visit);
  if (end?.outcome.status !== 'succeeded' || end.seq < asked) return undefined;
  // Steps that hold others are entered, so that those which are new run.
  if (resuming.keepsFinished) return planned.each || 'steps' in planned || 'plan' in planned ? undefined : end;
  const reads = planned.kind === 'agent' && planned.agent.readonly;
  return content && end.content === content && !(reads && hasEdited(state)) ? end : undefined;
}

export const reuse: Reuse = {
  contentOf,
  async find(planned, step, visit) {
    const record = step.record as StepRecord;
    const keys = step.keys();
    const same = endAmong(record, ({ key }) => key !== undefined && keys.includes(key));
    const end = same ?? changedEnd(planned, step, visit);
    if (!end || end.seq < (record.reopenedAt ?? 0)) return undefined;
    const result = { ...fromOutcome(step.run.secrets.reveal(end).outcome), seq: end.seq };
    const holds = await stillHolds(result, step.run.state, record, planned, step.context.workspace);
    return holds ? { result, isTakenOver: !same } : undefined;
  },
};
