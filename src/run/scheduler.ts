import type { StepInfo } from '../journal/events.ts';
import { dependentsOf } from '../plan/graph.ts';
import type { Node } from '../plan/types.ts';
import { extend, join } from './keys.ts';
import { endedBy, passes, seen, together, worst } from './outcome.ts';
import { interruption } from './signals.ts';
import type { Context, Done, Followed, Seen, Trail } from './types.ts';

/** What a step leaves to those that need it. */
interface Ended {
  done: Done;
  trail: Trail;
  /** Itself; or, if its `if` skipped it, the steps that it follows. */
  followed: Followed[];
  /** Why its dependents cannot run. */
  blocks?: string;
}

export function infoOf(node: Node, order: number, parent = ''): StepInfo {
  const under = (id: string): string => (parent ? `${parent}/${id}` : id);
  return {
    path: under(node.id),
    parent: parent || undefined,
    id: node.id,
    kind: node.kind,
    agent: node.kind === 'agent' ? node.agent.name : undefined,
    needs: node.needs.length ? node.needs.map(under) : undefined,
    order,
    findings: node.findings,
  };
}

/** Runs each node the moment its own needs have ended. Gives their outcomes in listed order, and all as one. */
export async function runGraph(nodes: Node[], outer: Context): Promise<{ outcomes: Done[]; whole: Done }> {
  const { run, signal } = outer;
  const views = new Map<string, Seen>();
  const ended = new Map<string, Ended>();
  const places = new Map(nodes.map((node, place) => [node, place]));
  const steps = (id: string): Seen | undefined => views.get(id) ?? outer.vars.steps(id);

  async function start(node: Node): Promise<Ended> {
    const info = infoOf(node, places.get(node) as number, outer.info.path);
    const needs = node.needs.map((id) => ended.get(id) as Ended);
    const trail = needs.length ? join(needs.map((need) => need.trail)) : outer.trail;
    const blocks =
      needs.find((need) => need.blocks)?.blocks ?? (signal.aborted ? interruption(signal).reason : undefined);
    if (blocks) {
      const done: Done = { status: 'skipped', reason: blocks };
      run.emit({ type: 'step.end', ...info, outcome: done });
      return { done, trail, followed: [], blocks };
    }

    const direct = node.follows.flatMap((id) => ended.get(id)?.followed ?? []);
    const followed = node.follows.length ? [...new Set(direct)] : outer.followed;
    const vars = { ...outer.vars, steps, previous: followed.at(-1)?.seen };
    const context: Context = { ...outer, info, vars, followed, trail };
    const done = await run.step(node, context);
    views.set(node.id, seen(done));
    for (const [id, inner] of Object.entries(done.inner ?? {})) views.set(id, inner);
    return {
      done,
      trail: extend(trail, done, context),
      followed: done.status === 'skipped' ? followed : [{ node, context, seen: views.get(node.id) as Seen }],
      blocks: passes(done) ? undefined : `${node.id} ${done.status === 'failed' ? 'failed' : `is ${done.status}`}`,
    };
  }

  await new Promise<void>((resolve, reject) => {
    const dependents = dependentsOf(nodes);
    const unmet = new Map(nodes.map((node) => [node, node.needs.length]));
    const begin = (node: Node): unknown =>
      start(node).then((result) => {
        ended.set(node.id, result);
        for (const next of dependents.get(node.id) ?? []) {
          unmet.set(next, (unmet.get(next) as number) - 1);
          if (unmet.get(next) === 0) begin(next);
        }
        if (ended.size === nodes.length) resolve();
      }, reject);
    for (const node of nodes) if (node.needs.length === 0) begin(node);
    if (nodes.length === 0) resolve();
  });

  const results = nodes.map((node) => ended.get(node.id) as Ended);
  const outcomes = results.map(({ done }) => done);
  const bad = worst(outcomes);
  const cutShort = signal.aborted && results.some(({ blocks }) => blocks);
  const last = outcomes.findLast((done) => done.status !== 'skipped');
  const whole: Done = {
    status: 'succeeded',
    output: last?.output,
    exitCode: last?.exitCode,
    stderr: last?.stderr,
    inner: Object.fromEntries(views),
    ...(await together(outcomes, outer)),
    ...(bad && endedBy((nodes[outcomes.indexOf(bad)] as Node).id, bad)),
    ...(cutShort && interruption(signal)),
  };
  return { outcomes, whole };
}
