import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    exclude: ['test/real/**', 'test/bench/**', '**/node_modules/**'],
    globalSetup: 'test/support/setup.js',
    testTimeout: 60_000,
    maxWorkers: 3,
    isolate: false,
  },
});
