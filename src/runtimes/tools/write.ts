/** Each change reads and writes without a pause, so agents that share a workspace cannot undo each other's edits. */
import { isUtf8 } from 'node:buffer';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Host } from '../types.ts';
import { writable } from './paths.ts';
import { readBytes } from './read.ts';
import type { Run } from './tool.ts';

const BOM = '\uFEFF';
const MASK = /\[secret:([^\]\s]+)\]/g;

const count = (text: string, part: string): number => text.split(part).length - 1;
const usesCrlf = (text: string): boolean => count(text, '\r\n') * 2 > count(text, '\n');
const withEnding = (text: string, ending: string): string => text.replace(/\r?\n/g, ending);

/** The model sees a mask where a secret is, and may copy it. Text that only looks like a mask is let through. */
function refuseMasks(text: string, before: string, host: Host): void {
  for (const [mask, name = ''] of text.matchAll(MASK)) {
    const hides = (source: string): boolean => count(host.mask(source), mask) > count(source, mask);
    if (hides(before) || (hides(host.env[name] ?? '') && !before.includes(mask))) {
      throw new Error(`${mask} only stands for a secret value; use edit on the text around it, and leave it out`);
    }
  }
}

export const write: Run<{ path: string; content: string }> = ({ path, content }, host) => {
  const file = writable(host, path);
  const before = existsSync(file) ? readBytes(host, path).toString() : '';
  refuseMasks(content, before, host);
  const bom = before.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, bom + (usesCrlf(before) ? withEnding(content, '\r\n') : content));
  host.wrote(file);
  return `Wrote ${path}.`;
};

export const edit: Run<{ path: string; old_string: string; new_string: string; replace_all?: boolean }> = (
  { path, old_string, new_string, replace_all },
  host,
) => {
  const file = writable(host, path);
  const bytes = readBytes(host, path);
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8, and an edit would damage it`);
  const before = bytes.toString();
  refuseMasks(`${old_string} ${new_string}`, before, host);

  // The model never sees line endings. The file's usual one is tried first; a part of it may have the other.
  const endings = usesCrlf(before) ? ['\r\n', '\n'] : ['\n', '\r\n'];
  const ending = endings.find((ending) => before.includes(withEnding(old_string, ending)));
  if (!ending) throw new Error(`old_string is not in ${path}; read the file and copy the text exactly`);
  const pieces = before.split(withEnding(old_string, ending));
  const places = pieces.length - 1;
  if (places > 1 && !replace_all) {
    throw new Error(`old_string is in ${path} ${places} times; add the lines around it, or set replace_all`);
  }
  writeFileSync(file, pieces.join(withEnding(new_string, ending)));
  host.wrote(file);
  return `Edited ${path}${places > 1 ? ` in ${places} places` : ''}.`;
};
