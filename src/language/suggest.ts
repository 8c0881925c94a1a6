import { distance } from 'fastest-levenshtein';

const plain = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, '');
const letters = (word: string): string => [...word].sort().join('');

/** Finds the option that `word` is probably a slip for. */
export function nearest(word: string, options: string[]): string | undefined {
  const typed = plain(word).slice(0, 100);
  let best: string | undefined;
  let least = Math.max(1, Math.floor(typed.length / 3)) + 1;
  for (const option of options) {
    const meant = plain(option);
    let cost = distance(typed, meant);
    if (cost === 2 && letters(typed) === letters(meant)) cost = 1;
    if (cost > 1 && typed.length > 2 && meant.startsWith(typed)) cost = 1;
    if (cost < least) {
      best = option;
      least = cost;
    }
  }
  return best;
}

/** Gives the end of a message about an unknown name: the likely one, or else what there is. */
export function suggest(word: string, options: string[]): string {
  const likely = nearest(word, options);
  if (likely) return `; did you mean \`${likely}\`?`;
  if (!options.length) return '; there are none';
  return `; use one of: ${options.slice(0, 30).join(', ')}${options.length > 30 ? ', …' : ''}`;
}
