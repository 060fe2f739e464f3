import { writeFileSync } from 'node:fs';

/** Lists the test files that failed, with `null` for an error that belongs to none. */
export default class FailedFilesReporter {
  onTestRunEnd(modules, unhandledErrors) {
    const failed = [
      ...modules.filter((module) => module.state() === 'failed').map(({ moduleId }) => moduleId),
      ...unhandledErrors.map((error) => error.VITEST_TEST_PATH ?? null),
    ];
    writeFileSync(process.env.SPILLWAY_FAILED_FILE, JSON.stringify([...new Set(failed)]));
  }
}
