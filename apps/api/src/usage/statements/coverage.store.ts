import { Injectable } from '@nestjs/common';
import { Database, type Sql } from '../../platform';

/** Which time a policy's statements have whole. In seconds. */
export interface Coverage {
  /** Calls before this were no longer kept when its statements began. */
  from: number | null;
  /** Calls from this on may be in usage only, as the policy stopped being per-customer. */
  pausedAt: number | null;
}

/** Notes that calls of these policies, from these seconds on, were stored without a statement. */
export async function pauseCoverage(sql: Sql, since: Map<string, number>): Promise<void> {
  if (since.size === 0) return;
  await sql.query(
    `UPDATE statement_coverage AS stored SET paused_at = to_timestamp(given.second)
     FROM unnest($1::text[], $2::float8[]) AS given(policy, second)
     WHERE stored.policy = given.policy AND stored.paused_at IS NULL`,
    [[...since.keys()], [...since.values()]],
  );
}

@Injectable()
export class CoverageStore {
  constructor(private readonly database: Database) {}

  async all(): Promise<Map<string, Coverage>> {
    const rows = await this.database.query<Coverage & { policy: string }>(
      `SELECT policy, date_part('epoch', complete_from) AS from, date_part('epoch', paused_at) AS "pausedAt"
       FROM statement_coverage`,
    );
    return new Map(rows.map(({ policy, ...coverage }) => [policy, coverage]));
  }

  pause(policies: string[], second: number): Promise<void> {
    return pauseCoverage(this.database, new Map(policies.map((policy) => [policy, second])));
  }

  async resume(policy: string, from: number | null): Promise<void> {
    await this.database.query(
      `INSERT INTO statement_coverage (policy, complete_from) VALUES ($1, to_timestamp($2))
       ON CONFLICT (policy) DO UPDATE SET complete_from = excluded.complete_from, paused_at = NULL`,
      [policy, from],
    );
  }

  /** Whether a policy may have had calls before this second: it existed, or had some that day. */
  async reachesBefore(policy: string, second: number): Promise<boolean> {
    const rows = await this.database.query(
      `SELECT WHERE (SELECT at FROM audit_entries WHERE policy = $1 ORDER BY id LIMIT 1) < to_timestamp($2)
         OR EXISTS (SELECT FROM usage_history
           WHERE key = '' AND policy = $1 AND subject = 'policy' AND starts_at <= to_timestamp($2))`,
      [policy, second],
    );
    return rows.length > 0;
  }
}
