// Apart from the index because it needs Node, and the console imports the index.
import { hash } from 'node:crypto';
import { MAX_KEY_LENGTH } from './policy/fields';

const SECRET_KEY_PREFIX = 'sha256:';
const DIGEST_LENGTH = 32;
export const HASHED_KEY = new RegExp(`^${SECRET_KEY_PREFIX}[0-9a-f]{${DIGEST_LENGTH}}$`);

const digest = (key: string): string => hash('sha256', key).slice(0, DIGEST_LENGTH);

/** How a key of a `secretKeys` policy is known outside the process that saw it. */
export function hashSecretKey(key: string): string {
  return SECRET_KEY_PREFIX + digest(key);
}

export function isHashedKey(key: string): boolean {
  return HASHED_KEY.test(key);
}

/** An overlong key keeps its start, so prefixes still match, and stays distinct through a digest. */
export function fitKey(key: string): string {
  if (key.length <= MAX_KEY_LENGTH) return key;
  return `${key.slice(0, MAX_KEY_LENGTH - DIGEST_LENGTH - 1)}~${digest(key)}`;
}

/** The secret form of a key that is known only as `fitKey` left it. */
export function hashFittedKey(key: string): string {
  const ofWholeKey = SECRET_KEY_PREFIX + key.slice(-DIGEST_LENGTH);
  const wasCut = key.length === MAX_KEY_LENGTH && key.at(-DIGEST_LENGTH - 1) === '~';
  return wasCut && isHashedKey(ofWholeKey) ? ofWholeKey : hashSecretKey(key);
}
