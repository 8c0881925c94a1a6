// Bundles src/ into dist/. Each command is a chunk of its own, so start-up loads only what it uses.
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { licenses } from './licenses.mjs';

await import('./generate.mjs');

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  minifySyntax: true,
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  metafile: true,
  logLevel: 'warning',
});

cpSync('src/library/api.d.ts', 'dist/types/library/api.d.ts');
cpSync('src/generated/agent.ts', 'dist/types/generated/agent.d.ts');
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licenses(metafile));
