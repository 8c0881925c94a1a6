/** What holds across all the calls of one server. Depth needs nothing here: each run reads it from the environment. */

import { UserError } from '../core/errors.ts';
import { Account, ceilingOf } from '../models/ledger.ts';
import { planTeam } from '../plan/index.ts';
import type { Mode } from '../plan/types.ts';
import { narrower } from '../policy/mode.ts';
import { inherited } from '../policy/nesting.ts';
import type { Flags, Request } from '../run/index.ts';

export interface Bounds {
  mode: Mode;
  account: Account;
  flags: Flags;
}

export function boundsOf(flags: Flags): Bounds {
  const outer = inherited(process.env);
  const account = new Account(ceilingOf({ usd: flags.budget }), {
    owner: 'the MCP server',
    way: 'start it again, with a higher `--budget` if need be',
    parent: new Account(outer.budget, { owner: 'the run that started this server', implied: true }),
    implied: flags.budget === undefined,
  });
  return { mode: narrower(flags.mode ?? 'build', outer.mode), account, flags };
}

/** A team may narrow the server's mode and have a lower ceiling. With no ceiling of its own it may use the server's. */
export function within({ mode, flags: { runtime, model, budget } }: Bounds, request: Request): Request {
  const plan = planTeam(request.team, { cwd: request.cwd, runtime, model, literal: request.flags?.literal });
  if (plan.mode === 'admin' && mode !== 'admin')
    throw new UserError(`refused: team ${plan.name} asks for \`mode: admin\`, and this server is in ${mode} mode`);
  const flags = { ...request.flags, runtime, model, mode: narrower(mode, plan.mode) };
  const unbounded = plan.budget.usd === undefined && plan.budget.tokens === undefined;
  return { ...request, flags: unbounded ? { ...flags, budget } : flags };
}
