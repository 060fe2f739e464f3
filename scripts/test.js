import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { attempt, root } from './workspace.js';

const HAS_BROWSER = `import('@spillway/testbed').then(({ canRun }) =>
  process.exit(canRun('The console in a browser', 'chromium') ? 0 : 2))`;
const NO_BROWSER = 2;
const REPORTERS = ['--reporter=default', '--reporter=./scripts/failed-files-reporter.js'];
/** More than this is no bad luck. */
const MAX_FILES_RUN_AGAIN = 3;

/**
 * Suites on real processes share the cores, and a process that is held up breaks promises that
 * exclude it, such as no rejection inside the limit. So CI runs a failed file again, by itself.
 */
function runVitest(args, options, folder) {
  if (process.env.CI !== 'true') return attempt('vitest', ['run', ...args], options);
  const failedFile = join(folder, 'failed');
  writeFileSync(failedFile, '[]');
  const env = { ...options.env, SPILLWAY_FAILED_FILE: failedFile };
  const status = attempt('vitest', ['run', ...REPORTERS, ...args], { env });
  const failed = JSON.parse(readFileSync(failedFile, 'utf8'));
  if (failed.length === 0 || failed.length > MAX_FILES_RUN_AGAIN || failed.includes(null))
    return status;
  const files = failed.map((file) => relative(root, file));
  const statusAlone = attempt('vitest', ['run', '--no-file-parallelism', ...files], options);
  if (statusAlone === 0) console.log(['Flaky: failed, then passed alone:', ...files].join('\n  '));
  return statusAlone;
}

function runPlaywright(options) {
  const status = attempt(process.execPath, ['--import', 'tsx', '--eval', HAS_BROWSER], {
    ...options,
    shell: false,
  });
  if (status === NO_BROWSER) return undefined;
  return (
    status || attempt('playwright', ['test', '--config', 'apps/e2e/playwright.config.ts'], options)
  );
}

/** Runs Vitest with `args`, and then Playwright if `withBrowser`. Returns the exit status. */
export function test(args, { withBrowser = false, env = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-test-'));
  const skippedFile = join(folder, 'skipped');
  writeFileSync(skippedFile, '');
  // A developer's own settings must not lead a test to their real database or fleet.
  const cleared = Object.keys(process.env).filter((name) =>
    /^(DATABASE_URL|REDIS_URL|HOST|PORT|SPILLWAY_(?!TEST_).*|(HTTPS?|ALL|NO)_PROXY)$/i.test(name),
  );
  const options = {
    env: {
      ...Object.fromEntries(cleared.map((name) => [name, undefined])),
      SPILLWAY_SKIPPED_FILE: skippedFile,
      ...env,
    },
  };

  const results = Object.entries({
    Vitest: runVitest(args, options, folder),
    Playwright: withBrowser ? runPlaywright(options) : undefined,
  }).filter(([, status]) => status !== undefined);
  const skipped = new Set(readFileSync(skippedFile, 'utf8').split('\n').filter(Boolean));
  rmSync(folder, { recursive: true });

  console.log(
    `\n${results.map(([runner, status]) => `${runner} ${status === 0 ? 'passed' : 'FAILED'}.`).join(' ')}`,
  );
  if (skipped.size > 0)
    console.log(['Left out for want of a program:', ...[...skipped].sort()].join('\n  '));
  return results.some(([, status]) => status !== 0) ? 1 : 0;
}
