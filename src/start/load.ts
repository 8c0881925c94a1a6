/** Loads the bundle with V8's code cache, which halves start-up. Node has no such cache of its own before 22. */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';

const filename = join(__dirname, 'pancode.js');
const cache = `${filename}.${process.version}-${process.arch}.cache`;
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
// The build leaves only ASCII in it, which needs no decoding.
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });

export const bundle: typeof import('./bundle.ts') = script.runInThisContext()(require, pathToFileURL(filename).href);

/** Saves the code that has been compiled so far, if this version of Node has no cache yet. */
export function saveCache(): void {
  if (cachedData) return;
  try {
    writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
    renameSync(`${cache}.${process.pid}`, cache);
  } catch {
    // An installation that cannot be written starts without one.
  }
}
