import { defineConfig } from 'vitest/config';

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ['{apps,libs,scripts}/**/*.test.{ts,tsx}'],
    exclude: ['**/node_modules/**', '**/dist/**'],
    globalSetup: ['scripts/vitest-setup.js'],
    // One more than CI has cores, since many suites wait on other processes.
    maxWorkers: 3,
    // Optimising the embedded database's code would cost each short-lived server seconds.
    execArgv: ['--wasm-tiering-budget=1000000000'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
