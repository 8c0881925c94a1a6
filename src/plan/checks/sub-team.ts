import { suggest } from '../../language/suggest.ts';
import type { Site, TeamContext } from '../context.ts';
import { readInput } from '../inputs.ts';
import type { TeamStep } from '../types.ts';

/** A step gives its sub-team the task and the inputs that it takes, and no others. */
export function checkSubTeam(context: TeamContext, { place }: Site, step: TeamStep): void {
  const { plan, task } = step;
  if (task === undefined) context.plan.usesTask ||= plan.usesTask && plan.task === undefined;
  else if (!plan.usesTask) place.at('task').keyError(`no step of \`${plan.name}\` uses a task`);

  const names = Object.keys(plan.inputs);
  const given = Object.entries(step.inputs).filter(([, value]) => value !== null);
  const unknown = given.filter(([name]) => !names.includes(name));
  for (const [name] of unknown)
    place
      .at('inputs')
      .at(name)
      .keyError(`\`${plan.name}\` has no input \`${name}\`${suggest(name, names)}`);

  const inputs = new Map(given);
  for (const [name, input] of Object.entries(plan.inputs)) {
    const value = inputs.get(name);
    const at = place.at('inputs').at(name);
    if (value === undefined) {
      if (input.default === undefined && !unknown.length && !place.damaged) {
        place.at('team').error(`\`${plan.name}\` needs the input \`${name}\`; set it under \`inputs\``);
      }
    } else if (typeof value !== 'string' || !value.includes('{{')) {
      const read = readInput(input, value, at.span);
      if ('error' in read) at.error(`input \`${name}\` ${read.error}`);
      else inputs.set(name, read.value);
    }
  }
  step.inputs = Object.fromEntries(inputs);
}
