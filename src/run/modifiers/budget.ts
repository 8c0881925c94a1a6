import { Account } from '../../models/ledger.ts';
import type { Budget } from '../../plan/types.ts';
import { showDuration } from '../clock.ts';
import type { Context, Done, Modifier } from '../types.ts';
import { withDeadline } from './timeout.ts';

/** Runs `work` under a ceiling of its own. What earlier sessions spent at this path counts. */
export function withBudget(
  owner: string,
  limit: Budget | undefined,
  context: Context,
  work: (context: Context) => Promise<Done>,
): Promise<Done> {
  if (!limit) return work(context);
  const { history } = context.run;
  const { path } = context.info;
  const inner = {
    ...context,
    account: new Account(limit, { owner, parent: context.account, spent: history.spent(path) }),
  };
  if (limit.time === undefined) return work(inner);
  const reason = `${owner} has used its ${showDuration(limit.time)}; raise \`budget.time\` and resume`;
  return withDeadline(limit.time - history.worked(path), { status: 'over-budget', reason }, inner, work);
}

/** `budget`, of the step and of its agent. */
export const budget: Modifier = (next) => (node, context) =>
  withBudget(`step ${context.info.id}`, node.budget, context, (inner) =>
    node.kind === 'agent'
      ? withBudget(`agent ${node.agent.name}`, node.agent.budget, inner, (innermost) => next(node, innermost))
      : next(node, inner),
  );
