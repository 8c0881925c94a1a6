import type { LimitNode } from '../../plan/nodes.ts';
import { withBudget, withTimeout } from '../limits.ts';
import type { Result } from '../result.ts';
import type { Input, Step } from '../step.ts';

/** The `budget` of a step, a team or the run; or the `timeout` of a step that is no job. */
export default function limit({ limit, body }: LimitNode, step: Step, input: Input): Promise<Result> {
  const work = (inner: Step): Promise<Result> => inner.enter(body, input);
  return 'timeout' in limit
    ? withTimeout(step, limit.timeout, work)
    : withBudget(step, limit.owner, limit.budget, work);
}
