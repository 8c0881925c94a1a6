import { prompt } from '../../language/prompts.ts';
import { readOnly } from '../fields.ts';
import { answers, type Pattern, turn } from './parts.ts';

const APPROVED = 'self.output.all(review, review.approved)';

export const review: Pattern = (lineup) => {
  const { members, maxRounds = 3, newId } = lineup;
  const author = turn(lineup, members[0], { extra: { revises: true } });
  const task = prompt('pattern-review');
  const batch = members
    .slice(1)
    .map(({ data, place }) => turn(lineup, { data: readOnly(data), place }, { task, output: 'findings' }));
  const loop = {
    id: newId('review'),
    chain: [author, { id: newId('reviews'), batch }],
    // The loop also ends on its last round, so that work which is still not approved is rejected rather than failed.
    until: `${APPROVED} || round >= ${maxRounds}`,
    maxRounds,
    failIf: `!${APPROVED}`,
    extra: { failMessage: `the work was not approved after ${maxRounds} ${maxRounds === 1 ? 'review' : 'reviews'}` },
  };
  return { steps: [loop], result: answers([author]) };
};
