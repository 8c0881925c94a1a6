import type { Site } from '../context.ts';

export const KINDS = ['agent', 'run', 'batch', 'chain', 'team', 'approve'] as const;

/** One of our names within braces. Go's `{{index .Labels "a"}}` and `{{.ID}}` are not. */
const TEMPLATE =
  /\{\{[{~\s]*(?:#?\w+\s+)?((?:steps|inputs|previous|last|self|item)\.[\w.[\]-]+|(?:task|steps|inputs|previous|item|index|round)(?=\s*~?\}\}))/;

/** A script is never a template, so that no value can become shell code. */
function checkScript({ draft, place }: Omit<Site, 'node'>, key: 'run' | 'verify' | 'cwd'): void {
  const [near, path] = TEMPLATE.exec(draft[key] ?? '') ?? [];
  if (!path) return;
  const word = /^(?:(?:steps|inputs)\.\[?)?([\w-]+)/.exec(path)?.[1] ?? 'value';
  const name = word.replace(/-|^(?=\d)/g, '_');
  // Setting PATH or HOME for the script would break it.
  const variable = name.toUpperCase().replace(/^(PATH|HOME)$/, 'THE_$1');
  const [what, use] =
    key === 'cwd' ? ['`cwd`', `start the script with cd "$${variable}"`] : ['a script', `write "$${variable}" here`];
  place.at(key).error(`${what} is not a template; add \`env: { ${variable}: "{{${path}}}" }\` and ${use}`, near);
}

/** The rules between the keys of one step that its schema does not state. */
export function checkStep(site: Omit<Site, 'node'>): void {
  const { draft, place } = site;
  const [kind, second] = draft.member ? ['agent'] : KINDS.filter((key) => draft[key] !== undefined);
  const wrong = (key: string, message: string) => place.at(key).keyError(message);
  for (const key of ['run', 'verify', 'cwd'] as const) checkScript(site, key);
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
