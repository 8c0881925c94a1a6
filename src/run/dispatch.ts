import { UserError } from '../core/errors.ts';
import { dispatchTeam } from '../plan/dispatch.ts';
import { planTeam } from '../plan/index.ts';
import { agentsOf } from '../plan/walk.ts';
import { planRefusal } from '../policy/admit.ts';
import { PROCESS_MARK } from '../process/spawn.ts';
import type { DispatchTool } from '../runtimes/types.ts';
import { runTeam, teamContext } from './steps/team.ts';
import type { Context, Done } from './types.ts';

const counts = new WeakMap<object, number>();

/** Runs the agents that an agent asks for, on its budget. It lends them its slot and its hold on the workspace. */
export async function dispatch(
  tool: DispatchTool,
  args: unknown,
  parent: Context,
): Promise<{ ok: boolean; text: string }> {
  const { run, workspace, mode } = parent;
  const count = (counts.get(parent.info) ?? 0) + 1;
  counts.set(parent.info, count);
  const info = {
    path: `${parent.info.path}/${tool}-${count}`,
    parent: parent.info.path,
    id: `${tool}-${count}`,
    kind: 'team',
  };
  try {
    const planned = planTeam(dispatchTeam(tool, args), { cwd: run.cwd, literal: true, agents: parent.plan.agents });
    const plan = { ...planned, mode: undefined, providers: parent.plan.providers, agents: parent.plan.agents };
    const depth = parent.depth + 1;
    const refusal = planRefusal(plan, undefined, {
      ...workspace,
      mode,
      depth,
      maxDepth: run.limits.maxDepth,
      warn() {},
    });
    if (refusal) return { ok: false, text: `refused: ${refusal}` };
    for (const { agent } of agentsOf(plan)) run.ready(agent, plan);

    // A resumed agent starts afresh, so its dispatches are never taken for those of an earlier session.
    const context = {
      ...teamContext(parent, plan, '', {}),
      info,
      depth,
      leases: [],
      feedback: undefined,
      cache: false,
      role: undefined,
      attempt: PROCESS_MARK,
    };
    run.emit({ type: 'step.start', ...info });
    // The slot is taken back first, as it was taken first.
    const work = parent.leases.reduce(
      (inner, lease) => () => lease.lend(inner),
      (): Promise<Done> => runTeam(context),
    );
    const { status, reason, output } = await work();
    run.emit({ type: 'step.end', ...info, outcome: { status, reason, output } });
    const ok = status === 'succeeded';
    return { ok, text: [!ok && `${status}: ${reason}`, output].filter(Boolean).join('\n\n') };
  } catch (error) {
    if (error instanceof UserError) return { ok: false, text: error.message };
    throw error;
  }
}
