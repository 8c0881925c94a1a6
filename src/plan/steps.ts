import { resolve } from 'node:path';
import { Place } from '../team/place.ts';
import { isFile, type Located, readSource } from '../team/read.ts';
import { MAX_NESTING, MAX_STEPS, TOO_DEEP, TOO_MANY } from '../team/yaml.ts';
import { checkStep, KINDS } from './checks/step.ts';
import { abort, type Draft, folderOf, include, type Scope, type Site, stopIfHopeless } from './context.ts';
import { planOutput } from './output.ts';
import { budgetAt, defined, durationAt } from './settings.ts';
import type { Items, Node } from './types.ts';

type Position = Omit<Site, 'node'>;

export function readText(file: string): Located<string> {
  const source = readSource(file);
  return { data: source.text, place: new Place(source) };
}

function taskOf(scope: Scope, site: Position): string | undefined {
  const { draft, place } = site;
  site.taskPlace = place.at('task');
  if (draft.template === undefined) return draft.task;
  const file = resolve(folderOf(scope, place), draft.template);
  if (!isFile(file)) {
    place.at('template').error(`there is no file \`${draft.template}\`; the path is relative to this file`);
    return '';
  }
  const template = include(scope, file, readText);
  site.taskPlace = template.place;
  return template.data;
}

/** The fields that a step has by its kind. Undefined if it has no kind, or names no team. */
function byKind(scope: Scope, site: Position): object | undefined {
  const { draft, place } = site;
  const agent = draft.member?.data ?? (draft.agent && scope.roster.get(draft.agent, place.at('agent')));
  if (agent) {
    const literal = scope.planning.options.literal || undefined;
    const unaided = draft.context === false || undefined;
    return { kind: 'agent', agent, task: taskOf(scope, site), literal, context: !unaided, unaided };
  }
  switch (KINDS.find((kind) => draft[kind] !== undefined)) {
    case 'run':
      return { kind: 'run', script: draft.run, stdin: draft.stdin, cwd: draft.cwd };
    case 'batch':
      return { kind: 'batch', steps: [] };
    case 'chain':
      return { kind: 'chain', steps: [] };
    case 'approve':
      return { kind: 'approve', message: draft.approve };
    case 'team': {
      const plan = scope.subTeam(draft.team as string, site);
      return plan && { kind: 'team', plan, task: taskOf(scope, site), inputs: draft.inputs ?? {} };
    }
    default:
      return undefined;
  }
}

const itemsOf = (each: Draft['each']): Items | undefined =>
  typeof each === 'string'
    ? { expression: each }
    : Array.isArray(each)
      ? { list: each }
      : each && { glob: each.glob ?? '' };

function conflictOf({ roster }: Scope, { draft, place }: Position): Node['onConflict'] {
  const { onConflict = 'fail' } = draft;
  const word = onConflict.toLowerCase();
  return word === 'fail' || word === 'retry' ? word : roster.get(onConflict, place.at('onConflict'));
}

function planStep(scope: Scope, site: Position): Node {
  const { draft, place } = site;
  const own = byKind(scope, site) as Partial<Node> | undefined;
  if (!own) place.damage();
  const base = own?.kind === 'agent' ? own.agent?.name : own?.kind === 'team' ? own.plan?.name : own?.kind;
  return defined({
    id: draft.id ?? scope.newId(base ?? 'step'),
    // A step that is wrong stands in as a script, so that those around it can still be checked.
    ...(own ?? { kind: 'run', script: '' }),
    at: place.span && place.position,
    needs: [],
    follows: [],
    if: draft.if,
    each: itemsOf(draft.each),
    concurrency: draft.concurrency,
    minSuccess: draft.minSuccess,
    until: draft.until,
    maxRounds: draft.maxRounds ?? 3,
    env: draft.env ?? {},
    ...planOutput(scope, draft.output, place.at('output')),
    verify: draft.verify,
    retries: draft.retries ?? 0,
    timeout: durationAt(draft.timeout, place.at('timeout')),
    budget: budgetAt(draft.budget, place.at('budget')),
    onConflict: conflictOf(scope, site),
    bestOf: draft.bestOf,
    judge: draft.judge && scope.roster.get(draft.judge, place.at('judge')),
    allowFailure: draft.allowFailure ?? false,
    failIf: draft.failIf,
    cache: draft.cache,
    parallel: false,
    ...draft.extra,
  }) as Node;
}

/** Makes a node of each step. Edges other than the order of the list are added later, once every id is known. */
export function planSteps(
  scope: Scope,
  drafts: Draft[],
  list: Place,
  outer: Pick<Site, 'depth' | 'weight'>,
  parent?: Site,
): Node[] {
  const { planning } = scope;
  let above: Node | undefined;
  return Array.from(drafts, (draft = {}, i) => {
    const place = draft.member?.place ?? list.at(i);
    const weight = outer.weight * ((Array.isArray(draft.each) && draft.each.length) || 1) * (draft.bestOf ?? 1);
    planning.count += weight;
    if (planning.count > MAX_STEPS) abort(planning, place, `too many steps; ${TOO_MANY}`);
    if (outer.depth > MAX_NESTING) abort(planning, place, TOO_DEEP);
    stopIfHopeless(planning, place);

    const site = { draft, place, parent, depth: outer.depth + 1, weight } as Site;
    checkStep(site);
    const node = planStep(scope, site);
    site.node = node;
    planning.sites.set(node, site);
    const twin = scope.sites.get(node.id)?.place.position;
    if (twin) place.at('id').error(`the id \`${node.id}\` is already used${twin.line ? ` on line ${twin.line}` : ''}`);
    else scope.sites.set(node.id, site);

    if (above && !draft.needs && parent?.node.kind !== 'batch') [node.needs, node.follows] = [[above.id], [above.id]];
    if ('steps' in node) node.steps = planSteps(scope, draft[node.kind] ?? [], place.at(node.kind), site, site);
    above = node;
    return node;
  });
}
