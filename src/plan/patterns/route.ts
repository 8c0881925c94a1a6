import { prompt } from '../../language/prompts.ts';
import { answers, card, type Pattern, turn } from './parts.ts';

export const route: Pattern = (lineup) => {
  const { members, leader, fallback } = lineup;
  const choice = turn(lineup, leader, {
    task: prompt('pattern-route', { agents: members.map(card) }),
    extra: { leader: true, choose: { options: members.map(({ data }) => data.name), fallback } },
  });
  // The members are listed in a row, not side by side: only one runs, so none needs a worktree.
  const turns = members.map((member) =>
    turn(lineup, member, {
      if: `steps.${choice.id}.output.agent == ${JSON.stringify(member.data.name)}`,
      context: false,
    }),
  );
  return { steps: [choice, ...turns], result: answers(turns) };
};
