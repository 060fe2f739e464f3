import { once } from 'node:events';
import { createWriteStream, existsSync } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { restoreBackup } from '../platform/backup/restore-backup';
import { writeBackup } from '../platform/backup/write-backup';
import { Database } from '../platform/database/database';
import { FolderInUse } from '../platform/database/folder-lock';
import { withLiveCopy } from '../platform/database/live-copy';
import {
  appliedMigrations,
  assertKnown,
  hasBeenMigrated,
  shippedMigrations,
} from '../platform/database/migrations';
import type { Settings } from '../platform/settings';
import { causeOf, StartupError } from '../platform/startup-error';
import { maintenanceOfRunningServer } from './maintenance-socket';

/** Throws FolderInUse if a running server has the embedded database. */
async function withDatabase<Result>(
  settings: Settings,
  work: (database: Database) => Promise<Result>,
  open = (): Promise<Database> => Database.open(settings),
): Promise<Result> {
  const nothingThere = new StartupError(
    settings.databaseUrl
      ? 'The database at DATABASE_URL holds no Spillway data'
      : `There is no Spillway data in ${settings.dataDir}. Set SPILLWAY_DATA_DIR or DATABASE_URL as for the server`,
  );
  if (!settings.databaseUrl && !existsSync(settings.dataDir)) throw nothingThere;

  const database = await open();
  try {
    if (!(await hasBeenMigrated(database))) throw nothingThere;
    assertKnown(await appliedMigrations(database), shippedMigrations(), 'The database');
    return await work(database);
  } finally {
    await database.close();
  }
}

/** The file gets its name only once it is whole and on disk, so a failure leaves an earlier one intact. */
export async function backUp(settings: Settings, file: string): Promise<string> {
  const target = await stat(file).catch(() => undefined);
  if (target && !target.isFile())
    throw new StartupError(`${file} is not a regular file. Name the file to write`);
  const draft = `${file}.${process.pid}.partial`;
  const destination = createWriteStream(draft, { mode: 0o600, flush: true });
  try {
    await once(destination, 'open');
    const write = (database: Database): Promise<void> => writeBackup(database, destination);
    await withDatabase(settings, write).catch((error: unknown) => {
      if (!(error instanceof FolderInUse)) throw error;
      return withLiveCopy(settings.dataDir, (copyDir) =>
        withDatabase(settings, write, () => Database.embed(copyDir)),
      );
    });
    await rename(draft, file);
  } catch (error) {
    destination.destroy();
    await rm(draft, { force: true });
    throw new StartupError(`No backup was written. ${causeOf(error)}`);
  }
  return `Wrote ${file} (${destination.bytesWritten.toLocaleString('en')} bytes). It holds secrets: keep it private.`;
}

export async function restore(settings: Settings, file: string): Promise<string> {
  if (!existsSync(file)) throw new StartupError(`There is no file ${file}`);
  const database = await Database.open(settings);
  try {
    const { rows, createdAt } = await restoreBackup(database, file);
    return `Restored ${rows.toLocaleString('en')} rows, as they were at ${createdAt}.`;
  } finally {
    await database.close();
  }
}

export async function resetPassword(settings: Settings, email: string): Promise<string> {
  const link = await withDatabase(settings, async (database) => {
    const { maintenanceOn } = await import('./maintenance');
    return maintenanceOn(database, settings).resetPassword(email);
  }).catch((error: unknown) => {
    if (!(error instanceof FolderInUse)) throw error;
    return maintenanceOfRunningServer(settings.dataDir).resetPassword(email);
  });
  return `Any old password no longer works. With the server running, open this link to get back in:\n${link}`;
}
