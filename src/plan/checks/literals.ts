/** Finds templates in the places where none is rendered. */
import type { Place } from '../../team/place.ts';

/** One of our names within braces. Go's `{{index .Labels "a"}}` and `{{.ID}}` are not. */
const TEMPLATE =
  /\{\{[{~\s]*(?:#?\w+\s+)?((?:steps|inputs|previous|last|self|item)\.[\w.[\]-]+|run\.(?:id|diff|artifacts|status|reason|cause|cost)\b|(?:task|steps|inputs|previous|item|index|round)(?=\s*~?\}\}))/;

/** A script is never a template, so that no value can become shell code. */
export function checkScript(text: string | string[] | undefined, place: Place, what = 'a script'): void {
  if (Array.isArray(text)) {
    for (const [i, word] of text.entries()) checkScript(word, place.at(i), 'an argument');
    return;
  }
  const [near, path] = TEMPLATE.exec(text ?? '') ?? [];
  if (!path) return;
  const word = /^(?:(?:steps|inputs|run)\.\[?)?([\w-]+)/.exec(path)?.[1] ?? 'value';
  const name = word.replace(/-|^(?=\d)/g, '_');
  // Setting PATH or HOME for the script would break it.
  const variable = name.toUpperCase().replace(/^(PATH|HOME)$/, 'THE_$1');
  const use = {
    'a script': `write "$${variable}" here`,
    'an argument': `have the program read $${variable}`,
    '`cwd`': `start the script with cd "$${variable}"`,
  }[what];
  place.error(`${what} is not a template; add \`env: { ${variable}: "{{${path}}}" }\` and ${use}`, near);
}

/** Items are data, and reach a task as they are written. */
export function checkItems(items: unknown[], place: Place): void {
  items.forEach((item, i) => {
    const [near, path] = TEMPLATE.exec(JSON.stringify(item) ?? '') ?? [];
    if (!path) return;
    const ways = `use \`{{${path}}}\` in the step itself, or write the list as an expression: \`each: "[${path}]"\``;
    place.at(i).error(`an item of \`each\` is not a template; ${ways}`, near);
  });
}
