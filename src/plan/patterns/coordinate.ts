import { prompt } from '../../language/prompts.ts';
import type { Draft } from '../context.ts';
import { answers, heading, type Pattern, type Turn, turn } from './parts.ts';

export const coordinate: Pattern = (lineup) => {
  const { members, leader, maxRounds = 1, newId } = lineup;
  const steps: Draft[] = [];
  let earlier: Turn[] = [];
  let draft: Turn | undefined;
  for (let round = 1; round <= maxRounds; round++) {
    const batch = members.map((member, i) => {
      if (!draft) return turn(lineup, member);
      const others = earlier.length > 1 && answers(earlier.toSpliced(i, 1), heading);
      const data = { own: answers(earlier.slice(i, i + 1)), others, draft: answers([draft]) };
      return turn(lineup, member, { task: prompt('pattern-reconsider', data) });
    });
    const task = prompt('pattern-coordinate', { answers: answers(batch, heading), draft: draft && answers([draft]) });
    draft = turn(lineup, leader, { task, extra: { leader: true } });
    steps.push({ id: newId(`round-${round}`), batch }, draft);
    earlier = batch;
  }
  return { steps, result: draft && answers([draft]) };
};
