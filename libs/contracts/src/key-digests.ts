import { MAX_KEY_LENGTH } from './policy/key-length';

export const SECRET_KEY_PREFIX = 'sha256:';
export const DIGEST_LENGTH = 32;

/** The forms of a key that need a hash, given the runtime's own SHA-256 in hex. */
export function keyDigestsWith(
  sha256: (text: string) => string,
): Record<'hashSecretKey' | 'fitKey', (key: string) => string> {
  const digest = (key: string): string => sha256(key).slice(0, DIGEST_LENGTH);
  return {
    /** How a key of a `secretKeys` policy is known outside the process that saw it. */
    hashSecretKey: (key) => SECRET_KEY_PREFIX + digest(key),
    /** An overlong key keeps its start, so prefixes still match, and stays distinct through a digest. */
    fitKey: (key) =>
      key.length <= MAX_KEY_LENGTH
        ? key
        : `${key.slice(0, MAX_KEY_LENGTH - DIGEST_LENGTH - 1)}~${digest(key)}`,
  };
}
