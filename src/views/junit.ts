import type { RunState, StepStatus } from '../journal/records.ts';
import { type Case, casesOf, timeOf } from './steps.ts';
import { asText, clip, oneLine, printable, SCRIPTED } from './text.ts';

type Verdict = 'failure' | 'error' | 'skipped' | undefined;

const VERDICTS: Record<StepStatus, Verdict> = {
  succeeded: undefined,
  failed: 'failure',
  rejected: 'failure',
  refused: 'error',
  'over-budget': 'error',
  stopped: 'error',
  interrupted: 'error',
  paused: 'skipped',
  skipped: 'skipped',
  pending: 'skipped',
  running: 'skipped',
};

interface Test {
  name: string;
  status: StepStatus;
  verdict: Verdict;
  ms: number;
  reason?: string;
  output?: string;
  stderr?: string;
}

export const escapeXml = (text: string): string =>
  printable(text).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

function tag(name: string, attributes: Record<string, string | number>, body = ''): string {
  const list = Object.entries(attributes).map(([key, value]) => ` ${key}="${escapeXml(String(value))}"`);
  return `<${name}${list.join('')}${body ? `>${body}</${name}>` : '/>'}`;
}

const text = (content: string): string => escapeXml(clip(content, 20_000));

function testOf({ step, allowed }: Case, now: number): Test {
  const { reason, output, stderr } = step.outcome ?? {};
  const test = { name: step.path, status: step.status, ms: timeOf(step, now), output: asText(output), stderr };
  const verdict = VERDICTS[step.status];
  // A failure here would turn a CI job red that the team meant to stay green.
  if (allowed && verdict && verdict !== 'skipped')
    return { ...test, verdict: 'skipped', reason: `allowed to fail: ${reason}` };
  return { ...test, verdict, reason };
}

/** A JUnit report with a test case for each innermost step. */
export function junit(state: RunState): string {
  const tests = casesOf(state.top).map((each) => testOf(each, state.time));
  const verdict = VERDICTS[state.status];
  if (verdict && !tests.some((test) => test.verdict === verdict)) {
    tests.push({ name: 'run', status: state.status, verdict, ms: 0, reason: state.end?.reason });
  }
  const cases = tests.map(({ name, status, verdict, ms, reason = status, output, stderr }) => {
    const parts = [
      verdict &&
        tag(verdict, { message: oneLine(reason), ...(verdict !== 'skipped' && { type: status }) }, text(reason)),
      output && tag('system-out', {}, text(output)),
      stderr && tag('system-err', {}, text(stderr)),
    ];
    return tag('testcase', { classname: state.team, name, time: ms / 1000 }, parts.filter(Boolean).join(''));
  });
  const total = (wanted: Verdict) => tests.filter((test) => test.verdict === wanted).length;
  const time = state.elapsed / 1000;
  const head = { name: state.team, tests: tests.length, failures: total('failure'), errors: total('error'), time };
  const facts = { run: state.id, status: state.status, costUsd: state.usage.costUsd ?? 'unknown' };
  const properties = Object.entries({ ...facts, ...(state.scripted && { scripted: SCRIPTED }) })
    .map(([name, value]) => tag('property', { name, value }))
    .join('');
  const suite = tag(
    'testsuite',
    { ...head, skipped: total('skipped'), timestamp: new Date(state.start).toISOString().slice(0, 19) },
    `\n${[tag('properties', {}, properties), ...cases].join('\n')}\n`,
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n${tag('testsuites', head, `\n${suite}\n`)}\n`;
}
