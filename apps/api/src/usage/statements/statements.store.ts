import { Injectable } from '@nestjs/common';
import { cappedCount, type StatementCounts } from '@spillway/contracts';
import { Database, fromStoredText, toStoredText, type Sql } from '../../platform';
import { columnsOf } from '../storage/bulk';

/** The key under which calls are counted that have no other. */
export const UNNAMED = '';

/** Days are written as "2030-01-31". */
export interface PolicyDay {
  policy: string;
  day: string;
}

/** One key's calls from `start`, in seconds, until the day ends or its billing period does. */
export interface StatementRow extends StatementCounts {
  key: string;
  start: number;
}

/** The rows that a statement sums: those of these days that also start within these seconds. */
export interface RowRange {
  policy: string;
  firstDay: string;
  lastDay: string;
  fromSecond: number;
  toSecond: number;
}

export function rowsOfDays(policy: string, firstDay: string, lastDay: string): RowRange {
  return { policy, firstDay, lastDay, fromSecond: -Infinity, toSecond: Infinity };
}

export type KeyTotals = StatementCounts & { key: string };

const WRITERS_LOCK = 0x73746d74;
const ROWS_PER_PAGE = 500;

/** Those of the range that have any rows. */
const MONTHS = `ARRAY(SELECT DISTINCT date_trunc('month', day::timestamp)::date FROM statement_days
  WHERE policy = $1 AND day BETWEEN $2::date AND $3::date)`;
const SUMS = `sum(admitted)::float8 AS admitted, sum(admitted_tokens)::float8 AS "admittedTokens", sum(rejected)::float8 AS rejected`;
const IN_RANGE = `policy = $1 AND month = ANY(${MONTHS}) AND day BETWEEN $2 AND $3
  AND starts_at >= to_timestamp($4) AND starts_at < to_timestamp($5)`;
const valuesOf = (range: RowRange): unknown[] => [
  range.policy,
  range.firstDay,
  range.lastDay,
  range.fromSecond,
  range.toSecond,
];
const added = (column: string): string =>
  `${column} = least(greatest(stored.${column} + excluded.${column}, -${Number.MAX_SAFE_INTEGER}), ${Number.MAX_SAFE_INTEGER})`;

/** The table `statements`, which docs/sql.md describes, and the count of each day's rows. */
@Injectable()
export class StatementsStore {
  constructor(private readonly database: Database) {}

  /** Writers take turns, so that a day's count of keys is right and none waits for another's rows. */
  writing<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.database.sqlTransaction(async (sql) => {
      await sql.query('SELECT pg_advisory_xact_lock($1)', [WRITERS_LOCK]);
      return work(sql);
    });
  }

  async keysOn(sql: Sql, { policy, day }: PolicyDay): Promise<number> {
    const [row] = await sql.query<{ keys: number }>(
      'SELECT keys FROM statement_days WHERE policy = $1 AND day = $2',
      [policy, day],
    );
    return row?.keys ?? 0;
  }

  /** Which of these keys have a row on that day. */
  async known(sql: Sql, { policy, day }: PolicyDay, keys: string[]): Promise<Set<string>> {
    const rows = await sql.query<{ key: string }>(
      `SELECT key FROM statements
       WHERE policy = $1 AND month = date_trunc('month', $2::date::timestamp)::date AND key = ANY($3) AND day = $2`,
      [policy, day, keys.map(toStoredText)],
    );
    return new Set(rows.map(({ key }) => fromStoredText(key)));
  }

  async add(sql: Sql, { policy, day }: PolicyDay, rows: StatementRow[]): Promise<void> {
    const counts = columnsOf(rows, 'admitted', 'admittedTokens', 'rejected') as number[][];
    await sql.query(
      `WITH written AS (
         INSERT INTO statements AS stored (policy, month, day, key, starts_at, admitted, admitted_tokens, rejected)
         SELECT $1, date_trunc('month', $2::date::timestamp)::date, $2, key, to_timestamp(start), sum(admitted), sum(tokens), sum(rejected)
         FROM unnest($3::text[], $4::float8[], $5::bigint[], $6::bigint[], $7::bigint[]) AS row(key, start, admitted, tokens, rejected)
         GROUP BY key, start
         ON CONFLICT (policy, month, key, starts_at) DO UPDATE
         SET ${['admitted', 'admitted_tokens', 'rejected'].map(added).join()}
         RETURNING xmax = 0 AND key <> '' AS is_new)
       INSERT INTO statement_days AS stored (policy, day, keys) SELECT $1, $2, count(*) FILTER (WHERE is_new) FROM written
       ON CONFLICT (policy, day) DO UPDATE SET keys = stored.keys + excluded.keys`,
      [
        policy,
        day,
        rows.map(({ key }) => toStoredText(key)),
        rows.map(({ start }) => start),
        ...counts.map((column) => column.map(cappedCount)),
      ],
    );
  }

  /** Deletes the rows of these keys, and returns them. */
  async take(sql: Sql, policy: string, keys: string[]): Promise<(StatementRow & PolicyDay)[]> {
    const rows = await sql.query<StatementRow & PolicyDay>(
      `WITH taken AS (
         DELETE FROM statements WHERE policy = $1 AND key = ANY($2)
           AND month = ANY(ARRAY(SELECT DISTINCT date_trunc('month', day::timestamp)::date FROM statement_days WHERE policy = $1))
         RETURNING *),
       recounted AS (
         UPDATE statement_days AS stored SET keys = stored.keys - gone.keys
         FROM (SELECT day, count(*) AS keys FROM taken GROUP BY day) AS gone WHERE policy = $1 AND stored.day = gone.day)
       SELECT policy, day::text, key, date_part('epoch', starts_at) AS start,
              admitted::float8, admitted_tokens::float8 AS "admittedTokens", rejected::float8 FROM taken`,
      [policy, keys.map(toStoredText)],
    );
    return rows.map((row) => ({ ...row, key: fromStoredText(row.key) }));
  }

  /** Notes that these rows, which have been added under no key, were those of an erased one. */
  async noteErased(sql: Sql, { policy, day }: PolicyDay, rows: StatementRow[]): Promise<void> {
    for (const { start, admitted, rejected } of rows) {
      await sql.query(
        `UPDATE statements SET erased_calls = coalesce(erased_calls, 0) + $4
         WHERE policy = $1 AND month = date_trunc('month', $2::date::timestamp)::date AND key = '' AND starts_at = to_timestamp($3)`,
        [policy, day, start, admitted + rejected],
      );
    }
  }

  /** Null if no key was erased. One that only settled tokens had 0 calls. */
  async erasedCalls(range: RowRange): Promise<number | null> {
    const [row] = await this.database.query<{ calls: number | null }>(
      `SELECT sum(erased_calls)::float8 AS calls FROM statements WHERE ${IN_RANGE} AND key = ''`,
      valuesOf(range),
    );
    return row!.calls;
  }

  /** The policies that have rows on some of these days. */
  async policies(firstDay: string, lastDay: string): Promise<string[]> {
    const rows = await this.database.query<{ policy: string }>(
      'SELECT DISTINCT policy FROM statement_days WHERE day BETWEEN $1 AND $2',
      [firstDay, lastDay],
    );
    return rows.map(({ policy }) => policy);
  }

  async policiesNaming(key: string): Promise<string[]> {
    const rows = await this.database.query<{ policy: string }>(
      `SELECT DISTINCT policy
       FROM (SELECT DISTINCT policy, date_trunc('month', day::timestamp)::date AS month FROM statement_days) AS kept,
         LATERAL (SELECT FROM statements WHERE policy = kept.policy AND month = kept.month AND key = $1 LIMIT 1) AS found`,
      [toStoredText(key)],
    );
    return rows.map(({ policy }) => policy);
  }

  async totalsOf(range: RowRange, key: string): Promise<KeyTotals | undefined> {
    const [totals] = await this.database.query<StatementCounts>(
      `SELECT ${SUMS} FROM statements WHERE ${IN_RANGE} AND key = $6 HAVING count(*) > 0`,
      [...valuesOf(range), toStoredText(key)],
    );
    return totals && { key, ...totals };
  }

  /** Each key's totals, in order. No statement reads more than a page of rows, however many there are. */
  async *totals(range: RowRange, afterKey = UNNAMED): AsyncGenerator<KeyTotals[]> {
    for (let after: string | null = toStoredText(afterKey); after !== null;) {
      const [{ last }] = (await this.database.query(
        `SELECT min(edge.key) AS last FROM (SELECT ${MONTHS} AS all) AS months, unnest(months.all) AS wanted, LATERAL (
           SELECT key FROM statements WHERE policy = $1 AND month = wanted AND key > $4
           ORDER BY key OFFSET ${ROWS_PER_PAGE} / greatest(cardinality(months.all), 1) LIMIT 1) AS edge`,
        [range.policy, range.firstDay, range.lastDay, after],
      )) as [{ last: string | null }];
      const rows = await this.database.query<KeyTotals>(
        `SELECT key, ${SUMS} FROM statements WHERE ${IN_RANGE} AND key > $6 AND ($7::text IS NULL OR key <= $7)
         GROUP BY key ORDER BY key`,
        [...valuesOf(range), after, last],
      );
      yield rows.map((row) => ({ ...row, key: fromStoredText(row.key) }));
      after = last;
    }
  }

  /** Deletes some of the oldest rows before a month's first day, and says whether there may be more. */
  async deleteSomeBefore(day: string): Promise<boolean> {
    const [oldest] = await this.database.query<PolicyDay>(
      'SELECT policy, day::text FROM statement_days AS row WHERE day < $1 ORDER BY row.day LIMIT 1',
      [day],
    );
    if (!oldest) return false;
    const month = `${oldest.day.slice(0, 7)}-01`;
    const deleted = await this.database.query(
      `DELETE FROM statements WHERE ctid = ANY(ARRAY(
         SELECT ctid FROM statements WHERE policy = $1 AND month = $2 LIMIT ${ROWS_PER_PAGE})) RETURNING 1`,
      [oldest.policy, month],
    );
    if (deleted.length === ROWS_PER_PAGE) return true;
    await this.database.query(
      `DELETE FROM statement_days WHERE policy = $1 AND day < $2::date + interval '1 month'`,
      [oldest.policy, month],
    );
    return true;
  }
}
