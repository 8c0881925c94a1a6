import { realpathSync } from 'node:fs';
import type { Team } from '../generated/team.ts';
import { suggest } from '../language/suggest.ts';
import { shown } from '../team/diagnostics.ts';
import { findTeam, namedTeams, stem } from '../team/library.ts';
import { type Located, load } from '../team/read.ts';
import { Roster } from './agents.ts';
import { checkCycles } from './checks/cycles.ts';
import { checkReferences } from './checks/references.ts';
import { type Draft, folderOf, include, type Planning, type Scope } from './context.ts';
import { planInputs } from './inputs.ts';
import { expandPattern } from './patterns/index.ts';
import { defined, type Settings, withSettings } from './settings.ts';
import { planSteps } from './steps.ts';
import type { Agent, Plan } from './types.ts';
import { agentsOf } from './walk.ts';

/** What a team takes from the command line, the project and the teams around it. */
export interface Outside {
  settings: Settings;
  /** Goes over the team's own `defaults`. */
  flags: Settings['defaults'];
  /** The files of the teams around it. */
  files: string[];
  depth: number;
  weight: number;
  functions?: Map<string, Agent['run']>;
}

export const unknownTeam = (name: string, root: string): string =>
  /[./]/.test(name)
    ? `there is no team file \`${name}\``
    : `unknown team \`${name}\`${suggest(name, [...namedTeams(root).keys()])}`;

function idMaker(steps: Draft[] = []): Scope['newId'] {
  const taken = new Set<string | undefined>();
  const collect = (drafts: Draft[] = []) =>
    drafts.forEach(({ id, batch, chain }) => {
      taken.add(id);
      collect(batch);
      collect(chain);
    });
  collect(steps);
  const counts = new Map<string, number>();
  return (name) => {
    const base = name.replace(/[^\w-]+/g, '-').replace(/^-+|-+$/g, '') || 'step';
    let [id, count] = [base, counts.get(base) ?? 1];
    while (taken.has(id)) id = `${base}-${++count}`;
    counts.set(base, count);
    taken.add(id);
    return id;
  };
}

/** Compiles one team. Its mistakes are left in `planning.sources`, and a plan with mistakes must not be used. */
export function compileTeam(planning: Planning, team: Located<Team>, outside: Outside): Plan {
  const { data, place } = team;
  const file = place.source.span && place.source.file;
  const files = file ? [...outside.files, realpathSync(file)] : outside.files;
  const own = withSettings(outside.settings, team);
  const settings = { ...own, defaults: [...own.defaults, ...outside.flags] };
  const { budget, limits, workspace, providers } = settings;
  const plan: Plan = defined({
    name: data.name ?? (file ? stem(file) : 'team'),
    description: data.description,
    files: file ? [file] : [],
    mode: data.mode,
    budget,
    limits,
    isolate: data.isolate ?? false,
    workspace,
    providers,
    inputs: planInputs(data.inputs, place.at('inputs')),
    task: data.task,
    partials: {},
    steps: [],
    agents: {},
    readsChanges: false,
    usesTask: false,
  });
  const roster = new Roster(planning, settings, team, outside.functions);
  const scope: Scope = {
    planning,
    plan,
    place,
    settings,
    roster,
    sites: new Map(),
    newId: idMaker(data.steps),
    subTeam,
  };

  function subTeam(...[name, site]: Parameters<Scope['subTeam']>): Plan | undefined {
    const at = site.place.at('team');
    const found = findTeam(name, folderOf(scope, place), planning.root);
    if (!found) return void at.error(unknownTeam(name, planning.root));
    const again = files.indexOf(realpathSync(found));
    if (again >= 0)
      return void at.error(
        `teams run each other in a cycle: ${[...files.slice(again), found].map(shown).join(' -> ')}`,
      );
    const inner = include(scope, found, () => load<Team>(found, 'team'));
    // The run's ceiling already covers a sub-team, so only a budget of its own is one more.
    const around = {
      settings: { ...own, budget: {} },
      flags: outside.flags,
      files,
      depth: site.depth,
      weight: site.weight,
    };
    const result = compileTeam(planning, inner, around);
    plan.files.push(...result.files);
    return inner.place.source.problems.length ? undefined : result;
  }

  const { steps, result } = expandPattern(scope, data);
  plan.steps = planSteps(scope, steps, place.at(data.steps ? 'steps' : 'workflow'), outside);
  if (data.result ?? result) plan.result = data.result ?? result;
  checkReferences(scope);
  checkCycles(scope);
  plan.files = [...new Set(plan.files)];
  for (const { agent } of agentsOf(plan)) {
    if (!agent.tools?.includes('dispatch')) continue;
    plan.agents = roster.usable(place);
    break;
  }
  return plan;
}
