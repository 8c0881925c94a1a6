import { UserError } from '../../core/errors.ts';
import { evaluate } from '../../language/expression.ts';
import type { Vars } from '../../language/types.ts';
import { crashed } from '../outcome.ts';
import type { Done, Modifier } from '../types.ts';

export function isTrue(key: string, expression: string, vars: Vars): boolean {
  const value = evaluate(expression, vars);
  if (typeof value === 'boolean') return value;
  throw new UserError(`\`${key}: ${expression}\` is neither true nor false; compare it with something`);
}

/** `if`: runs the step only when true. */
export const condition: Modifier = (next) => (node, context) => {
  if (node.if === undefined) return next(node, context);
  let outcome: Done = { status: 'skipped', reason: `\`${node.if}\` is false` };
  try {
    if (isTrue('if', node.if, context.vars)) return next(node, context);
  } catch (error) {
    outcome = crashed(error);
  }
  context.run.emit({ type: 'step.end', ...context.info, outcome });
  return Promise.resolve(outcome);
};
