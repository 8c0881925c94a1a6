// Bundles src/ into dist/. Each command is a chunk of its own, so start-up loads only what it uses.
import { existsSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

if (existsSync('scripts/generate.mjs')) await import('./generate.mjs');

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: { cli: 'src/cli/main.ts' },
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
  logLevel: 'warning',
});
