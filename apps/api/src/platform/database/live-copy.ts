// The embedded database has one connection, and quotas are granted through it, so a backup must not
// hold it. It reads a copy of the files instead, made as in PostgreSQL's own online backup: the data
// first, then the write-ahead log, whose replay repairs each page that changed meanwhile. That needs
// the whole log since the last checkpoint, so no checkpoint may end while the copy is made.
import { constants } from 'node:fs';
import { copyFile, mkdir, readdir, readFile, rm, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StartupError } from '../startup-error';
import { tryLockFile, type Unlock } from './folder-lock';

const LOG_FOLDER = 'pg_wal';
/** Every checkpoint rewrites this file. */
const CONTROL_FILE = 'global/pg_control';
/** The server stops if its disk fills, so this much is left for what it writes meanwhile. */
const SPARE_BYTES = 256e6;
const MAX_ATTEMPTS = 5;
const LOCK_RETRY_MS = 100;

const copyIn = (dataDir: string): string => join(dataDir, 'backup-copy');
const removeCopy = (dataDir: string): Promise<void> =>
  rm(copyIn(dataDir), { recursive: true, force: true });
const tryLock = (dataDir: string): Unlock | undefined => tryLockFile(join(dataDir, 'backup.lock'));

/** The server removes files as it works, and the replay of its log does the same. */
function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

async function copyTree(from: string, to: string, except?: string): Promise<void> {
  await mkdir(to, { recursive: true, mode: 0o700 });
  for (const entry of await readdir(from, { withFileTypes: true })) {
    if (entry.name === except) continue;
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    await (
      entry.isDirectory()
        ? copyTree(source, target)
        : copyFile(source, target, constants.COPYFILE_FICLONE)
    ).catch(ignoreMissing);
  }
}

async function assertRoomForCopy(folder: string): Promise<void> {
  let neededBytes = SPARE_BYTES;
  for (const name of await readdir(folder, { recursive: true }))
    neededBytes += (await stat(join(folder, name)).catch(ignoreMissing))?.size ?? 0;
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize >= neededBytes) return;
  throw new StartupError(
    `While the server runs, a backup needs ${Math.ceil(neededBytes / 1e6)} MB free on the disk of ${folder}. Make room, or stop the server first`,
  );
}

async function makeCopy(dataDir: string): Promise<void> {
  const [from, to] = [join(dataDir, 'postgres'), join(copyIn(dataDir), 'postgres')];
  // The lock stops scheduled checkpoints, but not one that a restart or a full log brings about.
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    await removeCopy(dataDir);
    await assertRoomForCopy(from);
    const control = await readFile(join(from, CONTROL_FILE));
    await copyTree(from, to, LOG_FOLDER);
    await copyTree(join(from, LOG_FOLDER), join(to, LOG_FOLDER));
    if (control.equals(await readFile(join(from, CONTROL_FILE)))) return;
  }
  throw new StartupError('The database is changing too fast to copy. Try again later');
}

/** Gives `work` a data folder with all that the running server had committed, and then removes it. */
export async function withLiveCopy<Result>(
  dataDir: string,
  work: (copyDir: string) => Promise<Result>,
): Promise<Result> {
  let unlock: Unlock | undefined;
  while (!(unlock = tryLock(dataDir))) await sleep(LOCK_RETRY_MS);
  try {
    await makeCopy(dataDir);
    return await work(copyIn(dataDir));
  } finally {
    await removeCopy(dataDir).finally(unlock);
  }
}

/** Also removes the copy that a killed backup left, which may hold data that has since been erased. */
export async function unlessBackingUp(
  dataDir: string,
  checkpoint: () => Promise<unknown>,
): Promise<void> {
  const unlock = tryLock(dataDir);
  if (!unlock) return;
  try {
    await removeCopy(dataDir);
    await checkpoint();
  } finally {
    unlock();
  }
}
