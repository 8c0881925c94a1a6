/** What each tool does: it asks for a run, waits for one, or gives its answer as text. */

import { projectRoot } from '../core/files.ts';
import type { Mcp } from '../generated/mcp.ts';
import { digestOf } from '../journal/digest.ts';
import { stopRun } from '../journal/stop.ts';
import { findRun, listRuns, loadRun } from '../journal/store.ts';
import { type DispatchTool, dispatchTeam, dispatchTools, exploreTeam } from '../plan/dispatch.ts';
import type { Mode } from '../plan/types.ts';
import type { Request } from '../run/start.ts';
import { argumentsOf, toolsOf } from '../team/tools.ts';
import { batchesData, costData, metricsData, PAGE, runsData } from '../views/lists.ts';

export type Work = Omit<Request, 'cwd'> | { waitFor: string } | string;
type Handlers = { [Name in keyof Mcp]-?: (args: NonNullable<Mcp[Name]>, root: string) => Work | Promise<Work> };

const { stringify } = JSON;

const HANDLERS: Handlers = {
  run_team: ({ isolate, ...request }) => ({ ...request, flags: { isolate } }),
  shadow_explore: ({ questions }) => ({ team: exploreTeam(questions), flags: { literal: true, shadow: true } }),
  wait: ({ id }) => ({ waitFor: id }),
  runs: ({ limit = PAGE }, root) => stringify(runsData(listRuns(root).slice(0, limit))),
  batches: ({ id }, root) =>
    stringify(id ? batchesData([digestOf(loadRun(findRun(root, id)))]) : batchesData(listRuns(root)).slice(0, PAGE)),
  cost({ id }, root) {
    const run = id && loadRun(findRun(root, id));
    const data = run ? costData([digestOf(run)], run.byStep) : costData(listRuns(root));
    return stringify({ ...data, runs: data.runs.slice(0, PAGE) });
  },
  metrics: (_, root) => stringify(metricsData(listRuns(root))),
  stoprun: ({ id }, root) => stopRun(findRun(root, id)),
};

const isDispatch = (name: string): name is DispatchTool => Object.hasOwn(dispatchTools, name);

/** The tools of a server in this mode. `wait` is of use only where a call has a time limit. */
export const offered = (mode: Mode, limited: boolean) =>
  Object.entries({ ...dispatchTools, ...toolsOf<keyof Mcp>('mcp') }).flatMap(([name, tool]) => {
    const dispatches = isDispatch(name) || name === 'run_team';
    const readOnlyHint = !dispatches && name !== 'stoprun';
    const withheld = (dispatches && mode === 'plan') || (name === 'wait' && !limited);
    return withheld ? [] : [{ name, ...tool, annotations: { readOnlyHint } }];
  });

export function workOf(name: string, args: unknown, cwd: string): Work | Promise<Work> {
  if (isDispatch(name)) return { team: dispatchTeam(name, args), flags: { literal: true } };
  return HANDLERS[name as keyof Mcp](argumentsOf<never>('mcp', name, args), projectRoot(cwd));
}
