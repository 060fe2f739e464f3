import { PREFIX_OF_HASHES } from '@spillway/contracts';
import { Problem } from '../platform';
import type { CatalogState } from '../policies';

/**
 * Checks which policy and keys a rule or a silence picks, and returns its one key as limiters
 * report it: a pasted credential is hashed before anything is stored.
 */
export function storedSelection(
  catalog: CatalogState,
  policy: string | undefined,
  key: string | undefined,
  prefix?: string,
): string | undefined {
  if (policy === undefined) return undefined;
  const state = catalog.get(policy);
  if (!state) throw Problem.invalidField('policy', `there is no policy "${policy}"`);
  if (prefix !== undefined && state.policy.secretKeys)
    throw Problem.invalidField('key', PREFIX_OF_HASHES);
  return key === undefined ? undefined : catalog.storedKey(policy, key);
}
