/**
 * Reads version 1 of the journal, which pancode 0.1.0 wrote, as entries of today's version. The file is not rewritten.
 * A line may become several entries, which share its number.
 */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Segment, segmentOf, workPath } from '../core/path.ts';
import type { Cause } from '../core/verdict.ts';
import type { Contribution, Edits, Entry, Event, Outcome, StepInfo, Trees } from './events.ts';

interface OldView extends Pick<OldOutcome, 'output' | 'exitCode' | 'stderr' | 'diff' | 'files' | 'changes'> {
  ok: boolean;
  skipped: boolean;
}

interface OldOutcome extends Pick<Outcome, 'status' | 'reason' | 'tolerated' | 'output' | 'stderr'> {
  fatal?: boolean;
  exitCode?: number | null;
  diff?: string;
  files?: string[];
  changes?: Trees[];
  pending?: Trees;
  unlanded?: boolean;
  contributions?: { agent: string; text: string }[];
  session?: string;
  inner?: Record<string, OldView>;
  cached?: boolean;
  exhausted?: number;
  asked?: string;
  revised?: { path: string; seq: number }[];
}

type Ending = StepInfo & { type: 'step.end' | 'result'; key?: string; outcome: OldOutcome; seq: number };

/** A line of version 1. Those of the types that are not named here are the same today. */
export type OldLine = { seq: number; time: number } & (
  | Ending
  | { type: 'origin'; path: string }
  | (Extract<Event, { type: 'end' }> & { branch?: string; tree?: string })
  | Exclude<Event, { type: 'step.end' | 'result' | 'end' }>
);

/** Marks a key as one that `version1Key` made. */
const oldKey = (key: string | undefined): string => `1:${key}`;

function causeOf({ status, fatal }: OldOutcome): Cause | undefined {
  if (status === 'succeeded' || status === 'skipped') return undefined;
  return fatal ? 'error' : 'unknown';
}

/** Gives the function that turns each line of one journal, in order, into events. */
export function migration(): (line: OldLine) => Event[] {
  const segments = new Map<string | undefined, Segment[]>();
  /** The entry that first spoke of each change. */
  const made = new Map<string, number>();
  /** The latest answers of each step, by its parent and its path. A group listed only their agents and texts. */
  const answers = new Map<string | undefined, Map<string, Contribution[]>>();
  /** The latest answers of each id, for the views of the steps inside a group. */
  const answersById = new Map<string, Contribution[]>();

  function editsOf({ diff = '', files = [], changes = [], pending, unlanded }: Partial<OldOutcome>, seq: number) {
    const numbered = (pending ? [pending] : changes).map(({ base, tree }) => {
      if (!made.has(base + tree)) made.set(base + tree, seq);
      return { base, tree, seq: made.get(base + tree) as number };
    });
    const state: Edits['state'] = pending ? 'pending' : unlanded ? 'kept' : 'landed';
    return files.length || numbered.length ? { state, diff, files, changes: numbered } : undefined;
  }

  function contributionsOf({ path, outcome }: Ending): Contribution[] | undefined {
    const unclaimed = new Map<string, Contribution[]>();
    for (const answer of [...(answers.get(path)?.values() ?? [])].flat()) {
      unclaimed.set(answer.text, [...(unclaimed.get(answer.text) ?? []), answer]);
    }
    const own = { work: workPath(segments.get(path) ?? []), conversation: outcome.session };
    return outcome.contributions?.map((said) => {
      const alike = unclaimed.get(said.text) ?? [];
      const at = alike.findIndex(({ agent }) => agent === said.agent);
      return at < 0 ? { ...said, ...own } : (alike.splice(at, 1)[0] as Contribution);
    });
  }

  function outcomeOf(line: Ending): Outcome {
    const { status, reason, tolerated, output, exitCode, stderr, inner } = line.outcome;
    const steps = Object.entries(inner ?? {}).map(([id, view]): [string, Outcome] => [
      id,
      {
        status: view.ok ? 'succeeded' : view.skipped ? 'skipped' : 'failed',
        output: view.output,
        exitCode: view.exitCode ?? undefined,
        stderr: view.stderr,
        contributions: answersById.get(id),
        edits: editsOf(view, line.seq),
      },
    ]);
    return {
      status,
      cause: causeOf(line.outcome),
      reason,
      tolerated,
      output,
      exitCode: exitCode ?? undefined,
      stderr,
      contributions: contributionsOf(line),
      steps: inner && steps,
      edits: editsOf(line.outcome, line.seq),
    };
  }

  function endOf(line: Ending): Event[] {
    const { path, parent, id, kind } = line;
    const { cached, exhausted, asked, revised = [] } = line.outcome;
    const key = oldKey(line.key);
    const outcome = outcomeOf(line);
    answers.set(parent, (answers.get(parent) ?? new Map()).set(path, outcome.contributions ?? []));
    answersById.set(id, outcome.contributions ?? []);

    const events: Event[] = [];
    if (cached) events.push({ type: 'cached', path });
    if (exhausted) events.push({ type: 'rounds', path, key, used: exhausted });
    if (asked) events.push({ type: 'question', path, key: oldKey(asked) });
    for (const step of kind === 'approve' ? revised : []) {
      events.push({ type: 'revision', path, revised: step.path, of: step.seq });
    }
    return [...events, { ...line, type: 'step.end', key, outcome }];
  }

  return (line) => {
    switch (line.type) {
      case 'step.start':
        segments.set(line.path, [...(segments.get(line.parent) ?? []), segmentOf(line.path, line.parent)]);
        return [line];
      case 'step.end':
        return endOf(line);
      case 'result':
        return [{ type: 'result', path: line.path, key: oldKey(line.key), outcome: outcomeOf(line) }];
      case 'decision':
        return [{ ...line, key: oldKey(line.key) }];
      case 'job.start':
        return [{ ...line, unmetered: line.runtime === 'command' || line.runtime === 'function' }];
      case 'end':
        return line.branch && line.tree ? [{ type: 'branch', name: line.branch, tree: line.tree }, line] : [line];
      // This served jobs on workers, which a later version of pancode cannot take over.
      case 'origin':
        return [];
      default:
        return [line];
    }
  };
}

/** What `pancode apply` landed, which version 1 listed in a file of its own. These follow the entry `last`. */
export function appliedEntries(dir: string, { seq, time }: Entry): Entry[] {
  const file = join(dir, 'applied');
  const refs = existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
  // Version 1 did not record an undo, so putting back what one took out is no further change.
  const work = refs.filter((ref) => !/\/undo-[0-9a-f]{8}$/.test(ref));
  return [...new Set(work)].map((ref) => ({ type: 'apply', path: ref, ref, seq, time }));
}

/** What a key of version 1 was made of. */
export interface OldKeyParts {
  /** The planned step, whose JSON is what it was then for any team that 0.1.0 could run. */
  step: object;
  partials: Record<string, string>;
  names: { task: string; inputs: Record<string, unknown>; item?: unknown; index?: number };
  env: Record<string, string>;
  after: number | string;
  feedback: string | undefined;
  tries: { type: string; number: number }[];
}

const UNKEYED = new Set(
  'at written files description parallel cache isolate onConflict timeout budget limits retries maxRounds maxTurns concurrency reads'.split(
    ' ',
  ),
);

function keyed(this: object, key: string, value: unknown): unknown {
  const planned = 'allowFailure' in this || 'written' in this || 'readsChanges' in this;
  return planned && UNKEYED.has(key) ? undefined : value;
}

const oldHash = (...values: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(values, keyed)).digest('base64url').slice(0, 22);

/**
 * The key that version 1 gave a step, or with `more` a question of it. It is part of that format, and must never change:
 * only by it can a resume tell whether a finished step has been edited since.
 */
export function version1Key(parts: OldKeyParts, more: unknown[]): string {
  const { task, inputs, item, index } = parts.names;
  const texts = new Set([JSON.stringify(parts.step, keyed)]);
  for (const text of texts) {
    for (const [, name = ''] of text.matchAll(/\{\{~?#?>[\s\\"']*([^\s\\"'}~]+)/g))
      texts.add(parts.partials[name] ?? '');
  }
  const text = [...texts].join();
  const mentions = (name: string): boolean =>
    /\binputs(?![.\w"])/.test(text) || (text.includes('inputs') && text.includes(name));
  const given = oldHash(task, Object.fromEntries(Object.entries(inputs).filter(([name]) => mentions(name))));
  const place = /\bindex\b(?!\.\w)/.test(text) ? [item, index] : item;
  const attempt = parts.tries.reduce<string | undefined>(
    (before, { type, number }) => (type === 'conflict' ? 'conflict 0' : `${before ?? ''} retry ${number}`),
    undefined,
  );
  const key = oldHash(oldHash(...texts), given, place, parts.env, parts.after, parts.feedback, attempt);
  return oldKey(more.length ? oldHash(key, ...more) : key);
}
