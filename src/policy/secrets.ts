const SECRET_NAME = /(^|[^a-z])(key|token|secret|password|credentials)([^a-z]|$)/i;
/** The files through which a process sets a CI job's outputs and environment. */
const CI_CONTROLS = /^GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)$/;
/** A shorter value would be found in ordinary text. */
const SHORTEST = 12;

export const isSecret = (name: string): boolean => SECRET_NAME.test(name);

/** `env` less what no agent is to see and less `keys`, but for the variables whose names match `allowed`. */
export const withoutSecrets = (
  env: NodeJS.ProcessEnv,
  allowed?: RegExp,
  keys: (string | undefined)[] = [],
): NodeJS.ProcessEnv =>
  Object.fromEntries(
    Object.entries(env).filter(
      ([name]) => allowed?.test(name) || !(SECRET_NAME.test(name) || CI_CONTROLS.test(name) || keys.includes(name)),
    ),
  );

/** The secret values that a run knows of. */
export class Secrets {
  /** Longest first, so that a secret which holds another is hidden whole. */
  #masks: [value: string, mask: string][] = [];

  constructor(env: NodeJS.ProcessEnv) {
    for (const [name, value] of Object.entries(env)) if (value) this.notice(name, value);
  }

  /** Remembers the value of a variable, if it is a secret one. */
  notice(name: string, value: string, secret = SECRET_NAME.test(name)): void {
    if (value.length < SHORTEST || !secret) return;
    // A script's output loses its last newline, JSON escapes what a key file holds, and a diff marks each of its lines.
    const inDiff = [...'+- '].map((mark) => value.trim().replaceAll('\n', `\n${mark}`));
    for (const form of [value, value.trim(), JSON.stringify(value).slice(1, -1), ...inDiff]) {
      const known = this.#masks.some(([other]) => other === form);
      if (!known && form.length >= SHORTEST) this.#masks.push([form, `[secret:${name}]`]);
    }
    this.#masks.sort((a, b) => b[0].length - a[0].length);
  }

  /** A provider's key is a secret, whatever its variable is called. */
  noticeKeys(providers: Record<string, { apiKeyEnv?: string }>, env: NodeJS.ProcessEnv): void {
    for (const { apiKeyEnv } of Object.values(providers))
      if (apiKeyEnv) this.notice(apiKeyEnv, env[apiKeyEnv] ?? '', true);
  }

  readonly mask = (text: string): string =>
    this.#masks.reduce((rest, [value, mask]) => rest.replaceAll(value, () => mask), text);
}
