/** What changes carry with them, so that on a branch they become the commits that their steps asked for. */
import type { Commit } from '../git/types.ts';
import { inOrder, type OrderedChange } from './result.ts';

/** Each change follows its own commits, with no message, for what they have left out. */
export const commitsOf = (changes: OrderedChange[]): Commit[] =>
  inOrder(changes).flatMap(({ base, tree, commits = [] }) => {
    const last = commits.at(-1);
    return last?.base === base && last.tree === tree ? commits : [...commits, { base, tree }];
  });

/** A list in which nothing has a message is not worth recording. */
export const ifNamed = (commits: Commit[]): Commit[] | undefined =>
  commits.some(({ message }) => message !== undefined) ? commits : undefined;
