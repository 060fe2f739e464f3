// Apart from the index because it needs Node, and the console imports the index.
import { hash } from 'node:crypto';
import { DIGEST_LENGTH, keyDigestsWith, SECRET_KEY_PREFIX } from './key-digests';
import { MAX_KEY_LENGTH } from './policy/fields';

export const HASHED_KEY = new RegExp(`^${SECRET_KEY_PREFIX}[0-9a-f]{${DIGEST_LENGTH}}$`);

export const { hashSecretKey, fitKey } = keyDigestsWith((key) => hash('sha256', key));

export function isHashedKey(key: string): boolean {
  return HASHED_KEY.test(key);
}

/** The secret form of a key that is known only as `fitKey` left it. */
export function hashFittedKey(key: string): string {
  const ofWholeKey = SECRET_KEY_PREFIX + key.slice(-DIGEST_LENGTH);
  const wasCut = key.length === MAX_KEY_LENGTH && key.at(-DIGEST_LENGTH - 1) === '~';
  return wasCut && isHashedKey(ofWholeKey) ? ofWholeKey : hashSecretKey(key);
}
