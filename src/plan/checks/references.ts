import { checkExpression } from '../../language/check-expression.ts';
import { checkTemplate } from '../../language/check-template.ts';
import { ANY, recordOf, type Shape, TEXT } from '../../language/shape.ts';
import { listHint } from '../../team/check.ts';
import type { Place } from '../../team/place.ts';
import { isObject } from '../../team/schemas.ts';
import { type Scope, type Site, stopIfHopeless } from '../context.ts';
import { templatePlaces } from '../fields.ts';
import { partialsOf } from '../partials.ts';
import { agentsOn, walk } from '../walk.ts';
import { type Findings, inputsOf, link, type Moment, namesAt, unknownStep } from './names.ts';
import { checkSubTeam } from './sub-team.ts';

/** The items of a written list: text, or maps with the fields that some of them have. */
function shapeOfItems(items: unknown[]): Shape {
  if (items.length && items.every((item) => typeof item === 'string')) return TEXT;
  if (!items.length || !items.every(isObject)) return ANY;
  return recordOf(Object.fromEntries(items.flatMap(Object.keys).map((key) => [key, () => ({})])));
}

function addNeeds(scope: Scope, site: Site): void {
  site.draft.needs?.forEach((id, i) => {
    const target = scope.sites.get(id);
    const problem = target
      ? link(site, target, { follow: true })
      : listHint(id)
        ? `unknown step \`${id}\`${listHint(id)}`
        : unknownStep(scope, id);
    if (problem) site.place.at('needs').at(i).error(problem);
  });
}

/** Checks every template and expression of a team, and adds the edges that `needs` and references make. */
export function checkReferences(scope: Scope): void {
  const { plan, planning } = scope;
  const found: Findings = { items: new Map(), readers: new Set() };
  const partials = partialsOf(scope);
  const sites = Array.from(walk(plan.steps), (node) => planning.sites.get(node) as Site);

  function template(text: unknown, place: Place, names: () => Shape): void {
    if (typeof text === 'string' && text.includes('{{'))
      checkTemplate(text, names(), place.error.bind(place), partials);
  }

  function checkSite(site: Site): void {
    const { node, place } = site;
    const names = (moment: Moment = 'during') => namesAt(scope, found, site, moment);
    const expression = (text: string, key: string, moment: Moment, wanted: 'boolean' | 'array' = 'boolean') =>
      checkExpression(text, names(moment), (message, near) => place.at(key).error(message, near), wanted);
    const values = (map: object | undefined, at: Place) => {
      for (const [key, text] of Object.entries(map ?? {})) template(text, at.at(key), names);
    };

    if (node.if) expression(node.if, 'if', 'before');
    if (node.each && 'list' in node.each) found.items.set(site, shapeOfItems(node.each.list));
    else if (node.each && 'glob' in node.each) {
      template(node.each.glob, place.at('each').at('glob'), () => names('before'));
      found.items.set(site, TEXT);
    } else if (node.each)
      found.items.set(site, expression(node.each.expression, 'each', 'before', 'array').element?.() ?? ANY);

    if (node.kind === 'agent') {
      found.readers.delete(site);
      if (!node.literal) template(node.task, site.taskPlace ?? place, names);
      node.context = site.draft.context ?? !found.readers.has(site);
      plan.usesTask ||= node.task === undefined;
    } else if (node.kind === 'team') {
      template(node.task, place.at('task'), names);
      values(node.inputs, place.at('inputs'));
      checkSubTeam(scope, site, node);
    } else if (node.kind === 'run') template(node.stdin, place.at('stdin'), names);
    else if (node.kind === 'approve') template(node.message, place.at('approve'), names);

    values(node.env, place.at('env'));
    for (const agent of agentsOn(node)) {
      const places = templatePlaces.get(agent.written);
      if (places?.env) values(agent.env, places.env);
      if (places?.scope) values(agent.scope, places.scope);
    }
    if (node.until) expression(node.until, 'until', 'until');
    if (node.failIf) expression(node.failIf, 'failIf', 'failIf');
  }

  for (const pass of [(site: Site) => addNeeds(scope, site), checkSite]) {
    for (const site of sites) {
      stopIfHopeless(planning, site.place);
      pass(site);
    }
    for (const { node } of sites) [node.needs, node.follows] = [[...new Set(node.needs)], [...new Set(node.follows)]];
  }
  template(plan.task, scope.place.at('task'), () => recordOf({ inputs: () => inputsOf(scope) }));
  template(plan.result, scope.place.at('result'), () => namesAt(scope, found, undefined, 'during'));
}
