import type { Policy } from '@spillway/contracts';
import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import type { Database } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import type { Draft } from '../changes/draft';

/** Where a feature stores whole policies, as JSON. */
export interface PolicyColumn {
  table: string;
  /** A column by which a row is quickly found again. */
  id: string;
  column: string;
  type: 'text' | 'jsonb';
  /** SQL that picks the rows which may be rewritten. Unset, all. */
  only?: string;
}

/** A child's `parent.key` is one of the parent's keys, and as secret as those. */
export function withParentKeyHashed(policy: Policy, parent: Policy | undefined): Policy {
  const link = policy.parent;
  if (!link || !parent?.secretKeys || isHashedKey(link.key)) return policy;
  return { ...policy, parent: { ...link, key: hashSecretKey(link.key) } };
}

/** The policy as it may be stored beside those of `state`. */
export function storedPolicyIn(state: CatalogState, policy: Policy): Policy {
  return withParentKeyHashed(policy, policy.parent && state.get(policy.parent.policy)?.policy);
}

/** In each policy that the draft edits. Its parent may be in the same draft. */
export function hashParentKeys({ policies }: Draft, state: CatalogState): void {
  const drafted = new Map(policies.map(({ name, after }) => [name, after]));
  for (const share of policies) {
    const name = share.editsPolicy ? share.after?.parent?.policy : undefined;
    if (name === undefined) continue;
    share.restate(withParentKeyHashed(share.after!, drafted.get(name) ?? state.get(name)?.policy));
  }
}

/** Hashes the keys that stored copies of its children name in `parent`. */
export async function hashStoredParentKeys(
  database: Database,
  { table, id, column, type, only = 'true' }: PolicyColumn,
  parent: string,
): Promise<void> {
  const rows = await database.query<{ id: unknown; json: string }>(
    `SELECT ${id} AS id, ${column}::text AS json FROM ${table}
     WHERE ${only} AND strpos(${column}::text, '"parent":') > 0 AND strpos(${column}::text, $1) > 0`,
    [JSON.stringify(parent)],
  );
  for (const row of rows) {
    let hasPlainKey = false;
    const hashed = JSON.stringify(JSON.parse(row.json), (name, link: Policy['parent']) => {
      if (name !== 'parent' || link?.policy !== parent || isHashedKey(link.key)) return link;
      hasPlainKey = true;
      return { ...link, key: hashSecretKey(link.key) };
    });
    if (!hasPlainKey) continue;
    await database.query(
      `UPDATE ${table} SET ${column} = $3::text::${type} WHERE ${id} = $1 AND ${column}::text = $2`,
      [row.id, row.json, hashed],
    );
  }
}
