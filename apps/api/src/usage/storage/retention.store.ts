import { Injectable } from '@nestjs/common';
import { Database } from '../../platform';
import { HOUR, KEYS, SOURCES, TOTALS } from './layout';

type DiskPart = 'all' | 'demand' | 'history' | 'statements';

const PAGES_PER_STATEMENT = 500;

@Injectable()
export class RetentionStore {
  constructor(private readonly database: Database) {}

  /** The first minute from which second-by-second pages fit in `bytes`; 0 if they all do. */
  async firstMinuteWithin(bytes: number): Promise<number> {
    const [row] = await this.database.query<{ minute: number }>(
      `SELECT coalesce(max(minute) + 1, 0) AS minute FROM (
         SELECT minute, sum(bytes) OVER (ORDER BY minute DESC) AS total FROM usage_minutes
       ) AS newest_first WHERE total > $1`,
      [bytes],
    );
    return row!.minute;
  }

  /** Tells readers not to rely on seconds before `minute`, and returns the latest minute so marked. */
  async giveUpSecondsBefore(minute: number): Promise<number> {
    const [row] = await this.database.query<{ minute: number }>(
      `INSERT INTO usage_state AS stored (seconds_from_minute) VALUES ($1) ON CONFLICT (singleton)
       DO UPDATE SET seconds_from_minute = greatest(stored.seconds_from_minute, $1)
       RETURNING seconds_from_minute AS minute`,
      [minute],
    );
    await this.database.query('DELETE FROM usage_minutes WHERE minute < $1', [row!.minute]);
    return row!.minute;
  }

  /** Deletes some of the pages that start before `minute`, and says whether there may be more. */
  async deleteSomePages(step: number, minute: number): Promise<boolean> {
    const deleted = await this.database.query(
      `DELETE FROM usage_pages WHERE ctid = ANY(ARRAY(
         SELECT page.ctid FROM unnest($1::smallint[]) AS wanted, LATERAL (
           SELECT ctid FROM usage_pages WHERE sheet = wanted AND step = $2 AND minute < $3
           ORDER BY minute LIMIT $4) AS page
         LIMIT $4))
       RETURNING 1`,
      [[TOTALS, SOURCES, KEYS], step, minute, PAGES_PER_STATEMENT],
    );
    return deleted.length === PAGES_PER_STATEMENT;
  }

  /** Pages of hours before `minute` that have yet to become rows. */
  async pagesToArchive(minute: number): Promise<number> {
    const [row] = await this.database.query<{ pages: number }>(
      `SELECT count(*)::int AS pages FROM usage_pages WHERE sheet = ANY($1) AND step = ${HOUR} AND minute < $2`,
      [[TOTALS, SOURCES, KEYS], minute],
    );
    return row!.pages;
  }

  async diskBytes(): Promise<Record<DiskPart, number>> {
    const [sizes] = await this.database.query<Record<DiskPart, number>>(
      `SELECT (pg_total_relation_size('usage_pages') + pg_total_relation_size('usage_journal')
               + pg_total_relation_size('usage_history') + pg_total_relation_size('statements'))::float8 AS "all",
              pg_total_relation_size('usage_history')::float8 AS history,
              pg_total_relation_size('statements')::float8 AS statements,
              (SELECT coalesce(sum(bytes), 0)::float8 FROM usage_minutes) AS demand`,
    );
    return sizes!;
  }
}
