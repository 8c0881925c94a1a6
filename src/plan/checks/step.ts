import type { Place } from '../../team/place.ts';
import type { Site } from '../context.ts';

export const KINDS = ['agent', 'run', 'batch', 'chain', 'team', 'approve'] as const;

/** One of our names within braces. Go's `{{index .Labels "a"}}` and `{{.ID}}` are not. */
const TEMPLATE =
  /\{\{[{~\s]*(?:#?\w+\s+)?((?:steps|inputs|previous|last|self|item)\.[\w.[\]-]+|(?:task|steps|inputs|previous|item|index|round)(?=\s*~?\}\}))/;

/** A script is never a template, so that no value can become shell code. */
export function checkScript(text: string | string[] | undefined, place: Place, what = 'a script'): void {
  if (Array.isArray(text)) {
    for (const [i, word] of text.entries()) checkScript(word, place.at(i), 'an argument');
    return;
  }
  const [near, path] = TEMPLATE.exec(text ?? '') ?? [];
  if (!path) return;
  const word = /^(?:(?:steps|inputs)\.\[?)?([\w-]+)/.exec(path)?.[1] ?? 'value';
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
function checkItems(items: unknown[], place: Place): void {
  items.forEach((item, i) => {
    const [near, path] = TEMPLATE.exec(JSON.stringify(item) ?? '') ?? [];
    if (!path) return;
    const ways = `use \`{{${path}}}\` in the step itself, or write the list as an expression: \`each: "[${path}]"\``;
    place.at(i).error(`an item of \`each\` is not a template; ${ways}`, near);
  });
}

/** The rules between the keys of one step that its schema does not state. */
export function checkStep(site: Omit<Site, 'node'>): void {
  const { draft, place } = site;
  const [kind, second] = draft.member ? ['agent'] : KINDS.filter((key) => draft[key] !== undefined);
  const wrong = (key: string, message: string) => place.at(key).keyError(message);
  for (const key of ['run', 'verify'] as const) checkScript(draft[key], place.at(key));
  checkScript(draft.cwd, place.at('cwd'), '`cwd`');
  if (Array.isArray(draft.each)) checkItems(draft.each, place.at('each'));
  if (second) {
    const hint = second === 'run' ? 'to check its work, use `verify`' : 'make them two steps';
    wrong(second, `a step cannot have both \`${kind}\` and \`${second}\`; ${hint}`);
  }
  if (draft.task !== undefined && draft.template) wrong('template', 'a step has `task` or `template`, not both');
  if (draft.isolate === false && draft.bestOf)
    wrong('isolate', '`bestOf` isolates each attempt, so `isolate` cannot be false');
  if (place.damaged) return;

  if (!kind) place.keyError(`a step needs one of: ${KINDS.join(', ')}`);
  else if (draft.task !== undefined && kind !== 'agent' && kind !== 'team') {
    wrong('task', `\`task\` has no effect on a \`${kind}\` step; it goes with \`agent\` or \`team\``);
  }
  const members = draft.each ?? draft.batch;
  if (draft.minSuccess !== undefined && !members)
    wrong('minSuccess', '`minSuccess` has no effect without `each` or `batch`');
  else if (Array.isArray(members) && (draft.minSuccess ?? 0) > members.length) {
    wrong('minSuccess', `\`minSuccess\` is ${draft.minSuccess}, but there are only ${members.length} to run`);
  }
}
