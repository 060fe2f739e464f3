import { blankDataFolder, canRun, freshDatabase } from '@spillway/testbed';
import { describe } from 'vitest';
import type { Environment } from '../platform/settings';

export type DatabaseKind = 'embedded' | 'postgres';

/** The settings that name a new, empty database. */
export async function emptyDatabase(kind: DatabaseKind): Promise<Environment> {
  if (kind === 'postgres') return { DATABASE_URL: await freshDatabase() };
  return { SPILLWAY_DATA_DIR: await blankDataFolder() };
}

export function describeOnEachDatabase(name: string, suite: (kind: DatabaseKind) => void) {
  describe(`${name} (embedded)`, () => suite('embedded'));
  describe.runIf(canRun(`${name} on a server`, 'postgres'))(`${name} (postgres)`, () =>
    suite('postgres'),
  );
}
