import { Injectable } from '@nestjs/common';
import { Database } from '../../../platform';

const ROWS_PER_SWEEP = 2000;

export interface QuotaRowId {
  readonly policy: string;
  readonly keyHash: string;
}

export interface QuotaRow extends QuotaRowId {
  /** One more than that of the row that it replaces; 1 for a new one. */
  readonly revision: number;
  readonly spent: number;
  /** In epoch ms. Null for never. */
  readonly keepUntilMs: number | null;
  /** A stamped entry as JSON. */
  readonly entry: string;
}

/** Follows a `changed` that has a row for each key that came (1) or went (-1). Locks are taken in order. */
const COUNT_CHANGED = `
  counted AS (
    INSERT INTO quota_sizes AS size (policy, keys)
    SELECT policy, sum(step) FROM changed WHERE step <> 0 GROUP BY policy ORDER BY policy
    ON CONFLICT (policy) DO UPDATE SET keys = size.keys + excluded.keys)`;

/** The balances of quotas. Each write is one statement, so a replica that freezes holds no lock. */
@Injectable()
export class QuotaRows {
  constructor(private readonly database: Database) {}

  /** For each id: its row's fields, null if it has none, and the number of rows of its policy. */
  read(
    ids: QuotaRowId[],
  ): Promise<{ revision: string | null; entry: string | null; keys: number }[]> {
    return this.database.urgent.query(
      `SELECT revision, entry, coalesce(keys, 0) AS keys
       FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS id (policy, key_hash, position)
       LEFT JOIN LATERAL (SELECT revision, entry FROM quota_balances AS balance
         WHERE balance.policy = id.policy AND balance.key_hash = id.key_hash LIMIT 1) AS balance ON true
       LEFT JOIN quota_sizes USING (policy)
       ORDER BY position`,
      [ids.map(({ policy }) => policy), ids.map(({ keyHash }) => keyHash)],
    );
  }

  /** Returns the rows that it wrote: those whose revision is the next. */
  swap(rows: QuotaRow[]): Promise<QuotaRowId[]> {
    return this.database.urgent.query(
      `WITH changed AS (
         INSERT INTO quota_balances AS balance (policy, key_hash, revision, spent, keep_until, entry)
         SELECT policy, "keyHash", revision, spent, to_timestamp("keepUntilMs" / 1000), entry
         FROM json_to_recordset($1) AS row
           (policy text, "keyHash" text, revision bigint, spent bigint, "keepUntilMs" float8, entry text)
         ORDER BY policy, "keyHash"
         ON CONFLICT (policy, key_hash) DO UPDATE
         SET revision = excluded.revision, spent = excluded.spent,
             keep_until = excluded.keep_until, entry = excluded.entry
         WHERE balance.revision = excluded.revision - 1
         RETURNING policy, key_hash, (xmax = 0)::int AS step), ${COUNT_CHANGED}
       SELECT policy, key_hash AS "keyHash" FROM changed`,
      [JSON.stringify(rows)],
    );
  }

  async erase(policy: string, keyHashes: string[]): Promise<void> {
    await this.delete('policy = $1 AND key_hash = ANY ($2)', [policy, keyHashes]);
  }

  /** Deletes some rows whose windows have ended, and says whether there may be more. */
  async sweep(nowMs: number): Promise<boolean> {
    const deleted = await this.delete(
      `ctid = ANY (ARRAY(SELECT ctid FROM quota_balances WHERE keep_until < $1
                         LIMIT ${ROWS_PER_SWEEP} FOR UPDATE SKIP LOCKED))`,
      [new Date(nowMs)],
    );
    return deleted === ROWS_PER_SWEEP;
  }

  async hasSpending(policy: string, nowMs: number): Promise<boolean> {
    const rows = await this.database.query(
      `SELECT FROM quota_balances
       WHERE policy = $1 AND spent > 0 AND (keep_until IS NULL OR keep_until > $2) LIMIT 1`,
      [policy, new Date(nowMs)],
    );
    return rows.length > 0;
  }

  private async delete(condition: string, values: unknown[]): Promise<number> {
    const [result] = await this.database.query<{ deleted: number }>(
      `WITH changed AS (DELETE FROM quota_balances WHERE ${condition} RETURNING policy, -1 AS step),
       ${COUNT_CHANGED} SELECT count(*)::int AS deleted FROM changed`,
      values,
    );
    return result!.deleted;
  }
}
