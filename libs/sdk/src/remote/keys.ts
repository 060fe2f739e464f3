import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { keyDigestsWith, MAX_CHECKED_KEY_LENGTH } from '@spillway/contracts';
import type { TakeRequest } from '../types/limiter';
import { tokensOf } from './costs';
import type { KnownPolicies } from './known-policies';

// The web's own SHA-256 is asynchronous, and `keyOf` is not.
export const { hashSecretKey, fitKey } = keyDigestsWith((key) =>
  bytesToHex(sha256(utf8ToBytes(key))),
);

/** A call's limits as they may leave this process. */
export interface SentLimits {
  readonly limits: readonly TakeRequest[];
  /** The policies whose keys are hashed. */
  readonly hashed: string[] | undefined;
}

export function hideSecretKeys(
  requests: readonly TakeRequest[],
  policies: KnownPolicies,
): SentLimits {
  let hashed: string[] | undefined;
  const sent = (policy: string, key: string): string => {
    // The server may yet turn out to hash it, and then needs all of it.
    if (!policies.hasSecretKeys(policy))
      return key.length > MAX_CHECKED_KEY_LENGTH ? fitKey(key) : key;
    (hashed ??= []).push(policy);
    return hashSecretKey(key);
  };
  const limits = requests.map(({ policy, key, cost, plan, parentKeys }) => ({
    policy,
    key: sent(policy, policies.checkKey(policy, key)),
    cost: cost === undefined || typeof cost === 'string' ? cost : tokensOf(cost),
    plan,
    parentKeys:
      parentKeys &&
      Object.fromEntries(
        Object.entries(parentKeys).map(([parent, its]) => [
          parent,
          // The server names the mistake in any other.
          typeof its === 'string' && its !== '' ? sent(parent, its) : its,
        ]),
      ),
  }));
  return { limits, hashed };
}
