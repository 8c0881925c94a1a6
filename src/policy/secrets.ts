/**
 * The secret values that a run knows of, and their masks.
 *
 * - A script's result holds the real values. They are masked on the way to a prompt, a record or a person.
 * - A record says where its masks are, so that `reveal` can put the values back in a later session or on a worker.
 * - A value that is not known there becomes a stand-in. That is masked as the value was, and no script is handed it.
 */
import { randomBytes, scryptSync } from 'node:crypto';
import { unescape as decode } from 'node:querystring';
import { checkoutRoot } from '../core/files.ts';
import { type Concealed, type Mask, restore } from '../journal/hidden.ts';
import { findEnvFiles, variablesIn } from './env-files.ts';
import { isSecret, passwordsIn } from './variables.ts';

export { isSecret, withoutSecrets } from './variables.ts';

/** A shorter value would be found in ordinary text. */
const SHORTEST = 12;
const FOLDERS_AT_START = 300;

/** One way in which a secret is written. It counts only between `before` and `after`. */
interface Form {
  text: string;
  name: string;
  before: string;
  after: string;
  /** By salt. */
  checks: Map<string, string>;
  /** Only a stand-in has this: the check of the value that it stands for. */
  standsFor?: string;
}

const maskOf = ({ name }: Form): string => `[secret:${name}]`;

/** A slow and salted hash, so that a record is no help in guessing a password. */
function checkOf({ text, checks }: Form, salt: string): string {
  const check = checks.get(salt) ?? `${salt}.${scryptSync(text, salt, 6).toString('base64url')}`;
  checks.set(salt, check);
  return check;
}

export class Secrets {
  /** By their text with what surrounds it. */
  readonly #forms = new Map<string, Form>();
  #salt?: string;

  constructor(env: NodeJS.ProcessEnv) {
    for (const [name, value] of Object.entries(env)) if (value) this.notice(name, value);
  }

  #add(form: Pick<Form, 'text' | 'name'> & Partial<Form>): void {
    const { before = '', text, after = '' } = form;
    const whole = before + text + after;
    if (!this.#forms.has(whole)) this.#forms.set(whole, { before, after, checks: new Map(), ...form });
  }

  /** Remembers the value of a variable if it is a secret one, and any password in it. */
  notice(name: string, value: string, secret = isSecret(name)): void {
    for (const { password, before, after } of passwordsIn(value)) {
      if (password.length < SHORTEST) this.#add({ text: password, name, before, after });
      else for (const text of [password, decode(password)]) this.#addForms(name, text);
    }
    if (secret) this.#addForms(name, value);
  }

  #addForms(name: string, value: string): void {
    if (value.length < SHORTEST) return;
    // A script's output loses its last newline, JSON escapes what a key file holds, and a diff marks each of its lines.
    const inDiff = [...'+- '].map((mark) => value.trim().replaceAll('\n', `\n${mark}`));
    for (const text of [value, value.trim(), JSON.stringify(value).slice(1, -1), ...inDiff]) {
      if (text.length >= SHORTEST) this.#add({ text, name });
    }
  }

  /** A provider's key is a secret, whatever its variable is called. */
  noticeKeys(providers: Record<string, { apiKeyEnv?: string }>, env: NodeJS.ProcessEnv): void {
    for (const { apiKeyEnv } of Object.values(providers))
      if (apiKeyEnv) this.notice(apiKeyEnv, env[apiKeyEnv] ?? '', true);
  }

  noticeFiles(envFiles: string[]): void {
    for (const [name, value] of envFiles.flatMap(variablesIn)) this.notice(name, value);
  }

  /** Reads the `.env` files near the top of the project. Searching all of it would slow every start. */
  noticeProject(cwd: string): void {
    this.noticeFiles(findEnvFiles([cwd, checkoutRoot(cwd) ?? cwd], FOLDERS_AT_START));
  }

  /** Of two that begin at one place the longer comes first, so that a secret which holds another is hidden whole. */
  #find(text: string): { start: number; form: Form }[] {
    const found = [];
    for (const [whole, form] of this.#forms) {
      for (let at = text.indexOf(whole); at >= 0; at = text.indexOf(whole, at + whole.length)) {
        found.push({ start: at + form.before.length, form });
      }
    }
    return found.sort((a, b) => a.start - b.start || b.form.text.length - a.form.text.length);
  }

  #check(form: Form): string {
    this.#salt ??= randomBytes(6).toString('base64url');
    return form.standsFor ?? checkOf(form, this.#salt);
  }

  readonly mask: Mask = (text, onMask) => {
    if (this.#forms.size === 0) return text;
    let result = '';
    let end = 0;
    for (const { start, form } of this.#find(text)) {
      if (start < end) continue;
      result += text.slice(end, start);
      onMask?.(result.length, () => this.#check(form));
      result += maskOf(form);
      end = start + form.text.length;
    }
    return result + text.slice(end);
  };

  /** Gives a record as it was before it was masked, with a stand-in for each value that is not known here. */
  reveal<T extends object>(record: Concealed<T>): T {
    return restore(record, (mask, check) => {
      const name = mask.slice('[secret:'.length, -1);
      const [salt = ''] = check.split('.');
      const forms = [...this.#forms.values()].filter((form) => form.name === name && !form.standsFor);
      const known = forms.find((form) => checkOf(form, salt) === check);
      if (known) return known.text;
      const text = `[secret:${name}#${check}]`;
      this.#add({ text, name, standsFor: check });
      return text;
    });
  }

  /** Names a secret that `value` has only a stand-in for. */
  missingFrom(value: unknown): string | undefined {
    const standIns = [...this.#forms.values()].filter((form) => form.standsFor);
    const text = standIns.length > 0 ? JSON.stringify(value) : '';
    return standIns.find((form) => text.includes(form.text))?.name;
  }
}
