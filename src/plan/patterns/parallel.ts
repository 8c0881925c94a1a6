import { answers, heading, type Pattern, turn } from './parts.ts';

/** Everyone at once on the same task. The two patterns differ in how they label the answers. */
const atOnce =
  (id: string, label: (name: string) => string): Pattern =>
  (cast) => {
    const batch = cast.members.map((member) => turn(cast, member));
    return { steps: [{ id: cast.newId(id), batch }], result: answers(batch, label) };
  };

export const parallel = atOnce('parallel', heading);
export const collaborate = atOnce('collaborate', (name) => `[${name}]: `);
