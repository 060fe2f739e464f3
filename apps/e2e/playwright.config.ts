import { defineConfig } from '@playwright/test';
import { canRun, programPath } from '@spillway/testbed';
import type { WorkerFixtures } from './src/console/testing/fixtures';

/** The main flows run again on PostgreSQL, Redis and two replicas, as does a test tagged `@replicas`. */
const ON_REPLICAS = {
  name: 'replicas',
  grep: /(main-loop|administration|alerts|keys|overrides|session|single-sign-on)\.spec\.ts|@replicas/,
  use: { topology: 'two replicas' },
} as const;

export default defineConfig<object, WorkerFixtures>({
  testDir: 'src',
  testMatch: '**/*.spec.ts',
  outputDir: 'test-results',
  // Each worker starts one server, where each test keeps to policies and users of its own. Tests
  // mostly wait, for a report or a page, so two workers fill even a small machine's idle time.
  workers: 2,
  forbidOnly: process.env.CI === 'true',
  // On a new server. The summary names each test that needed it as flaky.
  retries: process.env.CI === 'true' ? 1 : 0,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  // Short in CI, so that the end of its log still shows what Vitest said.
  reporter: process.env.CI === 'true' ? 'dot' : 'list',
  projects: [
    { name: 'single', testIgnore: '**/single-sign-on.spec.ts' },
    ...(canRun('The console on replicas', 'postgres', 'redis') ? [ON_REPLICAS] : []),
  ],
  use: {
    viewport: { width: 1440, height: 900 },
    timezoneId: 'UTC',
    actionTimeout: 30_000,
    screenshot: 'only-on-failure',
    // Spinners would otherwise keep a software renderer busy.
    contextOptions: { reducedMotion: 'reduce' },
    // With no GPU to emulate, pages are drawn in a fraction of the time.
    launchOptions: { executablePath: programPath('chromium'), args: ['--disable-gpu'] },
  },
});
