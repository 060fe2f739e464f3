import type { Database, SharedRedis } from '../../../platform';
import { KEY_ROOT } from '../../../platform/redis-rights';

/**
 * A restored database is a new installation, with a prefix of its own in Redis, so that a copy never
 * spends the original's tokens. Installations that come of one database share a lineage, and Redis
 * lists their prefixes under it. At its first start each calls `adopt` for all of them, itself too.
 */
export async function joinLineage(
  lineage: string,
  redis: SharedRedis,
  adopt: (prefix: string) => Promise<void>,
): Promise<void> {
  const name = `${KEY_ROOT}lineage:${lineage}`;
  const prefixes = await redis.client!.smembers(name);
  if (prefixes.includes(redis.prefix)) return;
  for (const prefix of [redis.prefix, ...prefixes]) await adopt(prefix);
  await redis.client!.sadd(name, redis.prefix);
}

/** It is the id of the first change, which a backup from before it was needed has too. */
export async function lineageOf(database: Database): Promise<string> {
  const [row] = await database.query<{ id: string }>(
    `INSERT INTO ledger_lineage AS lineage (id)
     VALUES (coalesce((SELECT id FROM changes ORDER BY version LIMIT 1), gen_random_uuid()))
     ON CONFLICT (singleton) DO UPDATE SET id = lineage.id RETURNING id`,
  );
  return row!.id;
}
