import { crashed } from './outcome.ts';
import { runSteps, runTeam } from './steps/team.ts';
import type { Context, Done } from './types.ts';
import { inWorktree, keep } from './worktrees.ts';

/** `--branch`: works in a worktree of HEAD, and commits the result. */
export async function runOnBranch(name: string, context: Context): Promise<Done & { branch?: string }> {
  const { plan, vars, workspace, run, mode } = context;
  if (!workspace.checkout || mode === 'review') return runTeam(context);
  const { repo } = workspace.checkout;
  const head = await repo.headTree();
  const done = await inWorktree(context, runSteps, { base: head, tree: head });
  if (done.status !== 'succeeded') return keep(done, context);
  if (!done.pending) {
    run.note('warning', `nothing changed, so the branch ${name} was not made`);
    return done;
  }
  const subject = vars.task.trim().split('\n', 1)[0]?.slice(0, 72) || `Run ${plan.name}`;
  try {
    await repo.commitBranch(
      name,
      done.pending.tree,
      `${subject}\n\nMade by the pancode team ${plan.name}, run ${run.id}.`,
    );
    return { ...done, branch: name };
  } catch (error) {
    return keep({ ...done, ...crashed(error) }, context);
  }
}
