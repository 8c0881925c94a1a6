import { ANY, BOOLEAN, listOf, NUMBER, recordOf, type Shape, shapeOf, TEXT } from '../../language/shape.ts';
import { suggest } from '../../language/suggest.ts';
import type { Scope, Site } from '../context.ts';
import type { Node } from '../types.ts';

/** When a template or an expression is read: before a step's items exist, as it runs, or after a round or an item. */
export type Moment = 'before' | 'during' | 'until' | 'failIf';

/** What is learned of the steps of one team as its templates and expressions are checked. */
export interface Findings {
  /** The shape of each fan-out's item. */
  items: Map<Site, Shape>;
  /** The steps whose template or expression has just read `steps` or `previous`. */
  readers: Set<Site>;
}

/** A step and those that enclose it, outermost first. */
const lineOf = (site: Site | undefined): Site[] => (site ? [...lineOf(site.parent), site] : []);

/**
 * Makes `from` wait for `to`. Edges join siblings, so it joins the two steps that hold them under their common parent.
 * Gives the reason if `to` is out of reach. `inside`: `from` has ended, so the steps within it can be read.
 */
export function link(from: Site | undefined, to: Site, { inside = false, follow = false } = {}): string | undefined {
  const [mine, theirs] = [lineOf(from), lineOf(to)];
  const split = theirs.findIndex((site, i) => site !== mine[i]);
  const [near, far] = [mine[split]?.node, theirs[split]?.node];
  const { id } = to.node;
  if (!far) {
    const hint =
      inside && to === from
        ? '; write `self`'
        : mine.some(({ node }) => node.until)
          ? `; for the round before, write \`last.${id}\``
          : '';
    return `\`${id}\` ${to === from ? 'is this step' : 'holds this step'}, so it has not ended yet${hint}`;
  }
  if (from && !near && !inside) return `\`${id}\` is inside this step, so it has not run yet`;
  const fanOut = theirs.slice(split, -1).find(({ node }) => node.each)?.node.id;
  if (fanOut)
    return `\`${id}\` runs once per item of \`${fanOut}\`; from outside, read the list \`steps.${fanOut}.output\``;
  near?.needs.push(far.id);
  if (follow) near?.follows.push(far.id);
  return undefined;
}

export const unknownStep = ({ sites }: Scope, id: string): string =>
  `unknown step \`${id}\`${suggest(id, [...sites.keys()])}`;

/** The output of one item of a step; or of the step, if it has no `each`. */
function itemOutput(scope: Scope, node: Node): Shape {
  if (node.output) return shapeOf(node.output);
  if (scope.planning.sites.get(node)?.place.damaged) return ANY;
  if (node.kind === 'agent' && node.choose)
    return recordOf({ agent: () => ({ ...TEXT, options: node.choose?.options }) });
  if (!('steps' in node)) return node.kind === 'approve' ? ANY : TEXT;
  const last = node.steps.at(-1);
  if (node.kind === 'chain') return last && !last.if ? outputOf(scope, last) : ANY;
  const element = (index = -1) => {
    const alike = node.steps.every((one) => one.findings && !one.each);
    const member = alike ? last : node.steps[index];
    return member ? outputOf(scope, member) : ANY;
  };
  return { type: 'array', element };
}

const outputOf = (scope: Scope, node: Node): Shape =>
  node.each ? listOf(itemOutput(scope, node)) : itemOutput(scope, node);

function viewOf({ plan }: Scope, output: () => Shape): Shape {
  const change = (shape: Shape) => () => {
    plan.readsChanges = true;
    return shape;
  };
  return recordOf({
    output,
    ok: () => BOOLEAN,
    skipped: () => BOOLEAN,
    exitCode: () => NUMBER,
    stderr: () => TEXT,
    diff: change(TEXT),
    files: change(listOf(TEXT)),
  });
}

export function inputsOf({ plan, place }: Scope): Shape {
  const fields = Object.entries(plan.inputs).map(([name, { type, enum: options }]) => {
    const shape = () =>
      place.at('inputs').at(name).damaged ? ANY : shapeOf(type === 'array' ? { type } : { type, enum: options });
    return [name, shape];
  });
  return place.at('inputs').damaged ? ANY : recordOf(Object.fromEntries(fields));
}

/** The names in reach at a moment of a step, or of the team's `result`. Reading a step's name adds the edge to it. */
export function namesAt(scope: Scope, found: Findings, site: Site | undefined, moment: Moment): Shape {
  const line = lineOf(site).reverse();
  const fanOut = line.find((one) => one.node.each && (one !== site || moment !== 'before'));
  const loop = line.find((one) => one.node.until && (one !== site || moment === 'during' || moment === 'until'));
  const ended = moment === 'until' || moment === 'failIf';
  const reading = (shape: Shape | string) => {
    if (site) found.readers.add(site);
    return shape;
  };
  const byId = (view: (target: Site) => Shape | string): Shape => ({
    type: 'object',
    lookup: true,
    field: (id) => (scope.sites.has(id) ? view(scope.sites.get(id) as Site) : unknownStep(scope, id)),
  });
  const whole = (target: Site) => viewOf(scope, () => outputOf(scope, target.node));
  const onlyIn = (name: string, key: string) =>
    line.some(({ place }) => place.damaged)
      ? ANY
      : `\`${name}\` is only set inside a step with \`${key}\`${site?.draft[key as 'each'] ? `, and not in this key of it` : ''}`;

  function previous(): Shape | string {
    const [id, other] = line.find(({ node }) => node.follows.length)?.node.follows ?? [];
    if (site && !id && !loop) return '`previous` is not set here, since this step follows none';
    const sole = other || loop || !id ? undefined : scope.sites.get(id);
    return sole && !sole.node.if ? whole(sole) : viewOf(scope, () => ANY);
  }

  function last(target: Site): Shape | string {
    if (!loop || !lineOf(target).includes(loop))
      return `\`${target.node.id}\` is not part of the round; read it as \`steps.${target.node.id}\``;
    return loop === target
      ? viewOf(scope, () => itemOutput(scope, target.node))
      : (link(loop, target, { inside: true }) ?? whole(target));
  }

  return recordOf({
    task: () => {
      scope.plan.usesTask = true;
      return TEXT;
    },
    inputs: () => inputsOf(scope),
    steps: () => reading(byId((target) => link(site, target, { inside: ended }) ?? whole(target))),
    previous: () => reading(previous()),
    item: () => (fanOut ? (found.items.get(fanOut) ?? ANY) : onlyIn('item', 'each')),
    index: () => (fanOut ? NUMBER : onlyIn('index', 'each')),
    round: () => (loop ? NUMBER : onlyIn('round', 'until')),
    last: () => (loop ? byId(last) : onlyIn('last', 'until')),
    self: () =>
      site && ended ? viewOf(scope, () => itemOutput(scope, site.node)) : '`self` is only set in `until` and `failIf`',
  });
}
