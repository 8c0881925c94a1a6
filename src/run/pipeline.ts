/** How a step runs: a kind, inside its modifiers. A new kind or modifier is one file, and one line here. */
import type { Node } from '../plan/types.ts';
import { allowFailure } from './modifiers/allow-failure.ts';
import { bestOf } from './modifiers/best-of.ts';
import { budget } from './modifiers/budget.ts';
import { cache } from './modifiers/cache.ts';
import { condition } from './modifiers/condition.ts';
import { each } from './modifiers/each.ts';
import { env } from './modifiers/env.ts';
import { failIf } from './modifiers/fail-if.ts';
import { guard } from './modifiers/guard.ts';
import { isolate } from './modifiers/isolate.ts';
import { land } from './modifiers/land.ts';
import { output } from './modifiers/output.ts';
import { record } from './modifiers/record.ts';
import { retries } from './modifiers/retries.ts';
import { revises } from './modifiers/revises.ts';
import { slot } from './modifiers/slot.ts';
import { timeout } from './modifiers/timeout.ts';
import { until } from './modifiers/until.ts';
import { verify } from './modifiers/verify.ts';
import { agent } from './steps/agent.ts';
import { approve } from './steps/approve.ts';
import { batch, chain } from './steps/group.ts';
import { script } from './steps/script.ts';
import { team } from './steps/team.ts';
import type { Handler, Modifier } from './types.ts';

const kinds: { [Kind in Node['kind']]: Handler<Node & { kind: Kind }> } = {
  agent,
  approve,
  batch,
  chain,
  run: script,
  team,
};

/** Outermost first. */
const modifiers: Modifier[] = [
  condition,
  record,
  each,
  failIf,
  allowFailure,
  budget,
  until,
  env,
  revises,
  land,
  cache,
  bestOf,
  slot,
  isolate,
  retries,
  verify,
  guard,
  output,
  timeout,
];

export const runStep: Handler = modifiers.reduceRight<Handler>(
  (next, modifier) => modifier(next),
  (node, context) => (kinds[node.kind] as Handler)(node, context),
);
