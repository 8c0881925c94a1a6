/** Tells apart the kinds of file that git ignores. Paths are raw, and relative to `root`. */
import { basename, dirname } from 'node:path';
import { stat } from './disk.ts';
import { parents } from './git.ts';

const DEPENDENCIES =
  /^(node_modules|bower_components|jspm_packages|\.yarn|\.pnp(\..+)?|\.pnpm-store|__pypackages__|\.eggs|\.tox|\.nox|\.pixi|\.terraform)$/;

/** A folder of one of these names may as well hold source code, unless it lies beside one of these manifests. */
const BESIDE = new Map([
  ['vendor', ['go.mod', 'composer.json', 'Gemfile', 'Cargo.toml', 'deno.json']],
  ['deps', ['mix.exs']],
  ['Pods', ['Podfile']],
]);

const CACHES =
  /^(__pycache__|\.(\w+[-_])?cache|\.(eslint|stylelint)cache|\.(next|nuxt|svelte-kit|astro|angular|turbo|nx|vite|gradle|hypothesis|nyc_output|dart_tool|coverage|DS_Store)|.+\.(tsbuildinfo|pyc|egg-info))$/;

/** Whether it is a Python environment, or holds installed packages. */
export function isDependency(root: string, path: string): boolean {
  const name = basename(path);
  const has = (file: string): boolean => stat(`${root}/${file}`) !== undefined;
  if (DEPENDENCIES.test(name) || BESIDE.get(name)?.some((manifest) => has(`${dirname(path)}/${manifest}`))) return true;
  return Boolean(stat(`${root}/${path}`)?.isDirectory()) && (has(`${path}/pyvenv.cfg`) || has(`${path}/conda-meta`));
}

export const inDependency = (root: string, path: string): boolean =>
  [...parents(path), path].some((at) => isDependency(root, at));

/** Cargo, among others, marks its folder with a `CACHEDIR.TAG`. */
const isCache = (root: string, path: string): boolean =>
  CACHES.test(basename(path)) ||
  (Boolean(stat(`${root}/${path}`)?.isDirectory()) && stat(`${root}/${path}/CACHEDIR.TAG`) !== undefined);

/** Whether tools make it, and can make it again. */
export const isDisposable = (root: string, path: string): boolean => isCache(root, path) || isDependency(root, path);

export const inDisposable = (root: string, path: string): boolean =>
  [...parents(path), path].some((at) => isDisposable(root, at));

/** The records of pancode's runs, and its cache. */
export const isRunData = (path: string): boolean => /(^|\/)\.pancode\/(runs|cache)(\/|$)/.test(path);
