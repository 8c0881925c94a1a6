/** All that is settled before a run starts, and so before anything is spent. */
import { relative, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { checkoutRoot, isInside, projectRoot } from '../core/files.ts';
import { bindInputs, bindTask, withFlags } from '../plan/bind.ts';
import { planTeam } from '../plan/index.ts';
import type { Mode, Node, Plan } from '../plan/types.ts';
import { walk } from '../plan/walk.ts';
import { planRefusal } from '../policy/admit.ts';
import { adminRefusal, narrower } from '../policy/mode.ts';
import { type Inherited, inherited } from '../policy/nesting.ts';
import type { Secrets } from '../policy/secrets.ts';

/** The command line's flags that shape a run. They are journaled, and hold on resume. */
export type Flags = {
  mode?: Mode;
  /** In USD. */
  budget?: number;
  concurrency?: number;
  runtime?: string;
  model?: string;
  isolate?: boolean;
  branch?: string;
  cache?: boolean;
  /** A file of scripted answers, relative to the folder that the run starts in. */
  script?: string;
  temporal?: string;
  remote?: string;
  queue?: string;
  /** The steps' tasks are plain text. */
  literal?: boolean;
  /** Scouts that only read, and so may run in any mode. */
  shadow?: boolean;
  /** The task came from a file, and is not searched for paths. */
  taskFromFile?: boolean;
};

export interface Request {
  /** A file, a team's name or a definition. */
  team: string | object;
  cwd: string;
  task?: string;
  inputs?: Record<string, unknown>;
  flags?: Flags;
}

export interface Prepared {
  plan: Plan;
  cwd: string;
  /** The top of the checkout; outside git, `cwd`. */
  root: string;
  task: string;
  inputs: Record<string, unknown>;
  flags: Flags;
  mode: Mode;
  outer: Inherited;
  /** Every step, those of sub-teams too. */
  nodes: Node[];
  protectedPaths: string[];
  /** The run has a use for git, and is in a checkout. */
  usesGit: boolean;
  /** Its jobs are for workers. */
  remote: boolean;
  refusal?: string;
  warnings: string[];
}

const teamsOf = (plan: Plan): Plan[] => [
  plan,
  ...[...walk(plan.steps)].flatMap((node) => (node.kind === 'team' ? teamsOf(node.plan) : [])),
];

/** Outside git a step can go without a worktree, unless it was promised one. */
function needOfGit(plans: Plan[], nodes: Node[], { branch, temporal }: Flags, mode: Mode): string | undefined {
  if (temporal !== undefined) return '`--temporal`';
  if (branch !== undefined) return '`--branch`';
  if (plans.some((plan) => plan.isolate)) return '`isolate`';
  for (const node of nodes) {
    if (node.isolate === 'written') return `step ${node.id}: \`${node.bestOf ? 'bestOf' : 'isolate'}\``;
    if (node.kind === 'agent' && node.agent.scope && !node.agent.readonly && mode !== 'admin')
      return `step ${node.id}: \`scope\``;
  }
  return undefined;
}

export function prepare(request: Request, env: NodeJS.ProcessEnv, secrets: Secrets): Prepared {
  const { cwd, flags = {} } = request;
  const remote = flags.temporal !== undefined;
  if (!remote && (flags.remote ?? flags.queue) !== undefined)
    throw new UserError('--remote and --queue go with --temporal HOST:PORT');
  const warnings: string[] = [];
  const planned = planTeam(request.team, { cwd, runtime: flags.runtime, model: flags.model, literal: flags.literal });
  const outer = inherited(env);
  const plan = withFlags(planned, flags);
  if (env.PANCODE_MAX_DEPTH) plan.limits.maxDepth = Math.min(outer.maxDepth, plan.limits.maxDepth);

  const plans = teamsOf(plan);
  for (const { providers } of plans) secrets.noticeKeys(providers, env);
  // A resumed run reads these from the journal, where they are masked, and must see what the first session saw.
  const masked = <T>(value: T): T => {
    const text = typeof value === 'string' ? secrets.mask(value) : value;
    if (text !== value) warnings.push('the task or an input holds a secret, which is masked; pass secrets in `env`');
    return text as T;
  };
  const inputs = bindInputs(
    plan,
    Object.fromEntries(Object.entries(request.inputs ?? {}).map(([name, value]) => [name, masked(value)])),
  );
  const task = bindTask(plan, masked(request.task), inputs);

  const mode = flags.shadow ? 'review' : narrower(flags.mode ?? plan.mode ?? 'build', outer.mode);
  const top = checkoutRoot(cwd);
  const root = top ?? cwd;
  const written = flags.taskFromFile ? undefined : (request.task ?? plan.task);
  const standing = {
    mode,
    depth: outer.depth,
    maxDepth: plan.limits.maxDepth,
    cwd,
    root,
    unscanned: flags.literal && flags.taskFromFile,
    warn: (text: string) => warnings.push(text),
  };
  const refusal = plan.mode === 'admin' && !flags.mode ? adminRefusal(plan.name) : planRefusal(plan, written, standing);

  const nodes = plans.flatMap((team) => [...walk(team.steps)]);
  const need = needOfGit(plans, nodes, flags, mode);
  if (need && !top && !refusal)
    throw new UserError(`${need} needs a git repository, and ${cwd} is in none; run \`git init\``);
  const caches = flags.cache || nodes.some((node) => node.cache);
  if (caches && !top) warnings.push('nothing is cached outside a git repository');
  const tracked = (node: Node): boolean =>
    node.kind === 'agent' ? node.agent.runtime !== 'function' : node.kind === 'approve' || node.isolate !== undefined;
  const watched = mode === 'review' || plans.some((team) => team.readsChanges || team.mode === 'review');
  const usesGit = Boolean(top && (need || caches || watched || nodes.some(tracked)));

  const guarded = [
    resolve(root, '.git'),
    resolve(root, '.pancode'),
    resolve(projectRoot(cwd), '.pancode'),
    ...plans.flatMap(({ files }) => files.slice(0, 1)),
  ];
  const protectedPaths = [
    ...new Set(guarded.filter((path) => isInside(root, path)).map((path) => relative(root, path))),
  ];
  return {
    plan,
    cwd,
    root,
    task,
    inputs,
    flags,
    mode,
    outer,
    nodes,
    protectedPaths,
    usesGit,
    remote,
    refusal,
    warnings,
  };
}
