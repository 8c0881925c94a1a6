/** The patterns in which each agent has one turn, and none leads. */
import { answers, heading, type Pattern, turn } from './parts.ts';

export const sequential: Pattern = (lineup) => ({ steps: lineup.members.map((member) => turn(lineup, member)) });

/** Everyone at once on the same task. The two patterns differ in how they label the answers. */
const atOnce =
  (id: string, label: (name: string) => string): Pattern =>
  (lineup) => {
    const batch = lineup.members.map((member) => turn(lineup, member));
    return { steps: [{ id: lineup.newId(id), batch }], result: answers(batch, label) };
  };

export const parallel = atOnce('parallel', heading);
export const collaborate = atOnce('collaborate', (name) => `[${name}]: `);
