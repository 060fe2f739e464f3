import type { CatalogState } from '../../policies';
import type { KeyId } from './usage-reader';

/** A name that many customers share finds only so many of them. */
const MAX_CUSTOMERS_FOUND = 1000;

/** Only a per-customer policy's keys have names. */
export function nameOfKey(catalog: CatalogState, { policy, key }: KeyId): string | undefined {
  return catalog.get(policy)?.customers?.get(key)?.name;
}

/** In these policies, the keys of the customers whose name holds the text. */
export async function keysNamed(
  text: string,
  catalog: CatalogState,
  policies: string[],
): Promise<KeyId[]> {
  const perCustomer = policies.filter((policy) => catalog.get(policy)?.customers);
  const part = text.toLowerCase();
  const keys: string[] = [];
  if (perCustomer.length === 0) return [];
  for await (const batch of catalog.customers.search({ search: text })) {
    for (const { id, name } of batch) if (name?.toLowerCase().includes(part)) keys.push(id);
    if (keys.length >= MAX_CUSTOMERS_FOUND) break;
  }
  return keys
    .slice(0, MAX_CUSTOMERS_FOUND)
    .flatMap((key) => perCustomer.map((policy) => ({ policy, key })));
}
