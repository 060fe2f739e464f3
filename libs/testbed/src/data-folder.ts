import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { REPOSITORY_ROOT, tempFolder } from './folders';

const CACHE = join(REPOSITORY_ROOT, 'node_modules/.cache/spillway');
const BLANK = join(CACHE, 'blank-database');

async function initialiseBlank(): Promise<void> {
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${BLANK}-`);
  const { PGlite } = await import('@electric-sql/pglite');
  await (await PGlite.create(join(draft, 'postgres'))).close();
  // Another test file may have got there first.
  await rename(draft, BLANK).catch(() => rm(draft, { recursive: true }));
}

/** Holds an embedded database with no tables. Initialising one takes seconds, so it is a copy. */
export async function blankDataFolder(): Promise<string> {
  if (!existsSync(BLANK)) await initialiseBlank();
  const folder = tempFolder('data');
  await cp(BLANK, folder, { recursive: true });
  return folder;
}
