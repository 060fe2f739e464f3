// These are the kernel's file locks, so each goes when its process does, however that ends.
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { causeOf, StartupError } from '../startup-error';

export type Unlock = () => void;

/** Undefined if the lock is taken. */
export function tryLockFile(path: string): Unlock | undefined {
  // A native module, loaded here so that a server on DATABASE_URL runs where it has no build.
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as {
    tryLock(descriptor: number): boolean;
  };
  const descriptor = openSync(path, 'a+');
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  return undefined;
}

/** Two processes on one folder would corrupt it silently. */
export function lockFolder(folder: string): Unlock {
  let unlock: Unlock | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    unlock = tryLockFile(join(folder, 'lock'));
  } catch (error) {
    throw new StartupError(`SPILLWAY_DATA_DIR cannot be used: ${causeOf(error)}`);
  }
  if (unlock) return unlock;
  throw new FolderInUse(
    `Another Spillway process is using ${folder}. Stop it, or set SPILLWAY_DATA_DIR to another folder`,
  );
}

export class FolderInUse extends StartupError {}
