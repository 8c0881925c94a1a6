import { ceilingOf } from '../models/ledger.ts';
import type { Agent, Budget, Node, Plan } from '../plan/types.ts';
import { json, table } from './table.ts';
import { count, dollars, duration, number, oneLine } from './text.ts';

/** The most steps that a line lists by name. */
const MOST_NAMED = 6;

const listed = (names: string[]): string =>
  names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '');

const budgetText = ({ usd, tokens, time }: Budget): string =>
  [usd !== undefined && dollars(usd), tokens && count(tokens, 'token'), time && duration(time)]
    .filter(Boolean)
    .join(', ');

function agentText({ name, readonly, runtime, model }: Agent): string {
  return `${name} (${[readonly ? 'read-only' : 'writes', runtime, model].filter(Boolean).join(', ')})`;
}

/** What a step does, in a few words. */
export function actionOf(node: Node): string {
  switch (node.kind) {
    case 'agent':
      return oneLine(`${node.leader ? 'leader' : 'agent'} ${agentText(node.agent)}`);
    case 'run':
      return `run ${oneLine(node.script, 44)}`;
    case 'approve':
      return 'ask a person to approve';
    case 'team':
      return oneLine(`team ${node.plan.name}${node.plan.mode ? ` (${node.plan.mode} mode)` : ''}`);
    default:
      return `${node.kind} of ${number(node.steps.length)}`;
  }
}

/** All that changes how a step runs, in the order in which it applies. */
export function notesOf(node: Node): string[] {
  const { each, onConflict } = node;
  const items =
    each && ('list' in each ? count(each.list.length, 'item') : 'glob' in each ? each.glob : each.expression);
  const notes = [
    node.if && `if ${node.if}`,
    items && `for each of ${items}${node.concurrency ? `, ${node.concurrency} at a time` : ''}`,
    node.minSuccess !== undefined && `${node.minSuccess} must succeed`,
    node.until && `until ${node.until} (${count(node.maxRounds, 'round')} at most)`,
    node.bestOf && `best of ${node.bestOf}${node.judge ? `, judged by ${node.judge.name}` : ''}`,
    (node.isolate || (node.kind === 'team' && node.plan.isolate)) && 'isolated',
    node.kind === 'agent' && node.agent.scope && `may change ${listed(node.agent.scope)}`,
    node.kind === 'agent' && node.choose && `chooses one of ${listed(node.choose.options)}`,
    node.output && `answers with ${node.findings ? 'findings' : 'JSON'}`,
    node.verify && `verified by ${node.verify}`,
    node.retries && `${node.retries} ${node.retries === 1 ? 'retry' : 'retries'}`,
    onConflict !== 'fail' &&
      (onConflict === 'retry' ? 'redone on a conflict' : `${onConflict.name} resolves conflicts`),
    node.timeout && `timeout ${duration(node.timeout)}`,
    node.budget && `budget ${budgetText(node.budget)}`,
    node.cache && 'cached',
    node.allowFailure && 'may fail',
    node.failIf && `rejects the run if ${node.failMessage ?? node.failIf}`,
  ];
  return notes.flatMap((note) => (note ? oneLine(note, 100) : []));
}

export const stepsIn = (node: Node): Node[] =>
  node.kind === 'team' ? node.plan.steps : 'steps' in node ? node.steps : [];

function rowsOf(nodes: Node[], indent: string): string[][] {
  return nodes.flatMap((node) => [
    [indent + node.id, oneLine(listed(node.needs), 40) || '-', actionOf(node)],
    ...notesOf(node).map((note) => ['', '', `  ${note}`]),
    ...rowsOf(stepsIn(node), `${indent}  `),
  ]);
}

export function planText(plan: Plan): string {
  const inputs = Object.entries(plan.inputs).map(
    ([name, input]) => `${name}${input.default === undefined ? ' (required)' : `=${JSON.stringify(input.default)}`}`,
  );
  const facts = {
    Team: [plan.name, plan.description].filter(Boolean).join(': '),
    Mode: `${plan.mode ?? 'build'}${plan.isolate ? ', the whole run isolated' : ''}`,
    Ceiling: `${budgetText(ceilingOf(plan.budget))}; ${count(plan.limits.concurrency, 'step')} at once`,
    Inputs: inputs.join(', '),
  };
  const head = Object.entries(facts).map(([label, text]) => text && `${label.padEnd(9)}${oneLine(text, 300)}\n`);
  return `${head.join('')}\n${table(['STEP', 'AFTER', 'DOES'], rowsOf(plan.steps, ''))}`;
}

export const planJson = (plan: Plan): string => json({ ...plan, budget: ceilingOf(plan.budget) });
