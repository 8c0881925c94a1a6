import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { REPO } from './support/project.js';

/** A layer may import from those after it. */
const LAYERS =
  'start cli mcp library temporal testing views run runtimes policy models git journal process plan team language generated core'.split(
    ' ',
  );

const sources = readdirSync(join(REPO, 'src'), { recursive: true }).filter(
  (file) => file.endsWith('.ts') && !file.startsWith('generated'),
);
const importsOf = (file) =>
  [
    ...readFileSync(join(REPO, 'src', file), 'utf8').matchAll(
      /(?:^(?:import|export) (?!type )[^;']*|import\()'([^']+)'/gm,
    ),
  ].map(([, name]) => name);
const layerOf = (file) =>
  file.includes('/') ? LAYERS.indexOf(file.split('/')[0]) : file === 'index.ts' ? 1 : LAYERS.length;

test('imports point one way', () => {
  const wrong = sources.flatMap((file) =>
    importsOf(file)
      .filter((name) => name.startsWith('.') && name.endsWith('.ts'))
      .map((name) => join(dirname(file), name))
      .filter((target) => layerOf(file) < 0 || layerOf(target) < layerOf(file))
      .map((target) => `${file} -> ${target}`),
  );
  expect(sources.length).toBeGreaterThan(50);
  expect(wrong).toEqual([]);
});

test('only process/ starts processes', () => {
  const spawning = sources.filter((file) => importsOf(file).some((name) => /child_process|^execa$/.test(name)));
  expect([...new Set(spawning.map(dirname))]).toEqual(['process']);
});
