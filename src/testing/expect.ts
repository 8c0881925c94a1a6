/** Holds a finished run against what its test expects. */
import { readFileSync, readlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { statOf } from '../core/files.ts';
import type { File, Script } from '../generated/script.ts';
import { flatten, type RunState } from '../journal/records.ts';
import { suggest } from '../language/suggest.ts';
import { bytesOf, specOf } from '../run/executors/files.ts';
import { clip } from '../views/text.ts';

const quote = (value: unknown): string => clip(JSON.stringify(value), 600);

function fileProblem(file: File, path: string): string | undefined {
  const spec = specOf(file);
  const stat = statOf(path);
  if (spec.absent) return stat && !stat.isDirectory() ? 'exists, and should not' : undefined;
  if (!stat) return 'does not exist';
  if (spec.link)
    return stat.isSymbolicLink() && readlinkSync(path) === spec.link ? undefined : `is no link to ${spec.link}`;
  if (spec.executable === !(Number(stat.mode) & 0o100)) return `should ${spec.executable ? '' : 'not '}be executable`;
  const wanted = bytesOf(spec);
  if (wanted && !stat.isFile()) return 'is no regular file';
  if (!wanted || readFileSync(path).equals(wanted)) return undefined;
  return spec.base64 ? 'holds other bytes' : `holds ${quote(readFileSync(path, 'utf8'))}, not ${quote(spec.text)}`;
}

/** `ids`: those of all the team's steps. One that the run never came to counts as skipped. */
function stepProblems(wanted: Record<string, string>, state: RunState, ids: string[]): string[] {
  const steps = flatten(state.top);
  const named = new Map([
    ...steps.map((step) => [step.id, step] as const),
    ...steps.map((step) => [step.path, step] as const),
  ]);
  return Object.entries(wanted).flatMap(([name, status]) => {
    const step = named.get(name);
    if (!step && !ids.includes(name)) return `the run has no step ${name}${suggest(name, [...named.keys()])}`;
    const actual = !step || step.status === 'pending' ? 'skipped' : step.status;
    const why = step?.outcome?.reason ? ` (${clip(step.outcome.reason, 600)})` : '';
    return actual === status ? [] : `step ${name}: expected ${status}, got ${actual}${why}`;
  });
}

export function problemsOf({ expect = {} }: Script, state: RunState, cwd: string, ids: string[]): string[] {
  const { text = '', reason = '', files = [] } = state.end ?? {};
  const all = [...state.steps.values()];
  // A gap in the script is never the failure that a test expects.
  const fault = all
    .flatMap(({ jobs }) => jobs)
    .filter(({ cause }) => cause === 'unscripted')
    .sort((a, b) => a.seq - b.seq)[0];
  if (fault) return [fault.reason as string];
  const { status = 'succeeded', steps = {}, contains = [], changed } = expect;
  const unanswered = all.find((step) => step.status === 'paused' && ['approve', 'ask'].includes(step.kind));
  if (unanswered && status !== 'paused' && steps[unanswered.path] !== 'paused')
    return [`the script has no decision for step ${unanswered.path}; add one under \`approvals\``];

  const problems = [
    state.status !== status && `status: expected ${status}, got ${state.status}${reason && ` (${clip(reason, 1000)})`}`,
    ...stepProblems(steps, state, ids),
    text.trimEnd() !== (expect.text ?? text).trimEnd() && `text: expected ${quote(expect.text)}, got ${quote(text)}`,
    ...contains.map((piece) => !text.includes(piece) && `text: ${quote(piece)} is not in ${quote(text)}`),
    changed &&
      changed.toSorted().join('\0') !== files.toSorted().join('\0') &&
      `changed: expected ${quote(changed)}, got ${quote(files)}`,
    ...Object.entries(expect.files ?? {}).map(([name, file]) => {
      const problem = fileProblem(file, resolve(cwd, name));
      return problem && `file ${name} ${problem}`;
    }),
  ];
  return problems.filter((problem) => typeof problem === 'string');
}
