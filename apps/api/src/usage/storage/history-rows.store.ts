import { Injectable } from '@nestjs/common';
import { batchesOf, Database, fromStoredText, toStoredText, type Sql } from '../../platform';
import {
  fieldsOf,
  FIGURE_COLUMNS,
  ID_COLUMNS,
  idFieldsOf,
  namesOf,
  PARTS,
  SUBJECTS,
  SUMS_OF_GROUP,
  tallyOf,
  type HistoryRow,
  type RowId,
  type Sums,
} from './history-row';
import { HOUR, TABLE_STEPS, type Sheet } from './layout';
import { weightOf } from './tally';

/** The rows of one sheet and policy in one hour, six hours or day. */
export type RowBlock = Omit<RowId, 'key'>;

const GIVEN = 'json_populate_recordset(NULL::usage_history, $1) WITH ORDINALITY AS given';
const IS_GIVEN = ID_COLUMNS.map((name) => `${name} = given.${name}`).join(' AND ');
/** The conditions fit the index by time. */
const IN_GIVEN_BLOCK = `subject = given.subject AND hours = given.hours AND limited IN (false, true)
  AND starts_at = given.starts_at AND policy = given.policy`;
const ROWS_PER_STATEMENT = 2000;
/** On the embedded database a quota's grant waits for the statement in hand. */
const WIDE_ROWS_PER_STATEMENT = 75;

const jsonOfIds = (ids: RowId[]): string => JSON.stringify(ids.map(idFieldsOf));
const jsonOfBlocks = (blocks: RowBlock[]): string =>
  jsonOfIds(blocks.map((block) => ({ ...block, key: '' })));

/** Reads and writes single rows of `usage_history`. `HistoryWriter` decides what to write. */
@Injectable()
export class HistoryRowsStore {
  constructor(private readonly database: Database) {}

  /** Those of these rows that exist, each by its place among the ids. */
  async read(ids: RowId[]): Promise<Map<number, HistoryRow>> {
    const rows = new Map<number, HistoryRow>();
    let offset = 0;
    for (const some of batchesOf(ids, WIDE_ROWS_PER_STATEMENT)) {
      const found = await this.database.query<Sums & { place: number }>(
        `SELECT ordinality::int AS place, row.* FROM ${GIVEN}, LATERAL (
           SELECT ${SUMS_OF_GROUP} FROM usage_history WHERE ${IS_GIVEN} HAVING count(*) > 0) AS row`,
        [jsonOfIds(some)],
      );
      for (const sums of found) {
        const at = offset + sums.place - 1;
        rows.set(at, { ...ids[at]!, label: fromStoredText(sums.label), tally: tallyOf(sums) });
      }
      offset += some.length;
    }
    return rows;
  }

  async write(sql: Sql, rows: HistoryRow[]): Promise<void> {
    const columns = [...ID_COLUMNS, ...FIGURE_COLUMNS].join();
    for (const some of batchesOf(rows, WIDE_ROWS_PER_STATEMENT)) {
      await sql.query(
        `INSERT INTO usage_history (${columns}) SELECT ${columns} FROM ${GIVEN}
         ON CONFLICT (${ID_COLUMNS.join()}) DO UPDATE
         SET ${FIGURE_COLUMNS.map((name) => `${name} = excluded.${name}`).join()}`,
        [JSON.stringify(some.map(fieldsOf))],
      );
    }
  }

  async delete(sql: Sql, ids: RowId[]): Promise<void> {
    if (ids.length === 0) return;
    await sql.query(
      `DELETE FROM usage_history WHERE ctid = ANY(ARRAY(SELECT row.ctid FROM ${GIVEN},
         LATERAL (SELECT ctid FROM usage_history WHERE ${IS_GIVEN} OFFSET 0) AS row))`,
      [jsonOfIds(ids)],
    );
  }

  async deleteKey(sql: Sql, policy: string, key: string): Promise<void> {
    await sql.query(
      `DELETE FROM usage_history WHERE key = $1 AND policy = $2 AND subject = 'key'`,
      [toStoredText(key), policy],
    );
  }

  /** How many keys each of these blocks names. */
  async sizes(blocks: RowBlock[]): Promise<number[]> {
    const rows = await this.database.query<{ keys: number }>(
      `SELECT (SELECT count(*)::int FROM usage_history WHERE ${IN_GIVEN_BLOCK}) AS keys
       FROM ${GIVEN} ORDER BY ordinality`,
      [jsonOfBlocks(blocks)],
    );
    return rows.map(({ keys }) => keys);
  }

  /** The rows of a block that meet a condition in SQL, those that matter least first. */
  async idsIn(block: RowBlock, condition = 'true'): Promise<RowId[]> {
    const weighed: { id: RowId; weight: number }[] = [];
    for (let from = 0; from < PARTS;) {
      // As many parts as the rows so far suggest will make one short statement.
      const to =
        from + Math.ceil((ROWS_PER_STATEMENT * (from || 1)) / (weighed.length + (from ? 1 : 500)));
      const rows = await this.database.query<{
        policy: string;
        key: string;
        limited: number;
        admitted: number;
      }>(
        `SELECT row.* FROM ${GIVEN}, LATERAL (
           SELECT policy, key, greatest(rejected, exhausted)::float8 AS limited, admitted::float8 FROM usage_history
           WHERE ${IN_GIVEN_BLOCK} AND part >= $2::int AND part < $3::int AND ${condition} OFFSET 0) AS row`,
        [jsonOfBlocks([block]), from, to],
      );
      for (const row of rows)
        weighed.push({
          id: { ...block, ...namesOf(block.sheet, row) },
          weight: weightOf(row.limited, row.admitted),
        });
      from = to;
    }
    return weighed.sort((a, b) => a.weight - b.weight).map(({ id }) => id);
  }

  /** The blocks in which a policy had calls, and whose totals meet a condition in SQL. */
  async blocksOf(sheet: Sheet, policy: string, condition = 'true'): Promise<RowBlock[]> {
    const rows = await this.database.query<{ step: number; start: number }>(
      `SELECT hours * ${HOUR} AS step, date_part('epoch', starts_at) AS start FROM usage_history
       WHERE key = '' AND policy = $1 AND subject = 'policy' AND last_seen_at IS NOT NULL AND ${condition}
       ORDER BY starts_at`,
      [policy],
    );
    return rows.map((row) => ({ sheet, policy, ...row }));
  }

  /** Deletes some of the rows that start before this second, and says whether there may be more. */
  async deleteSomeBefore(second: number): Promise<boolean> {
    const deleted = await this.database.query(
      `DELETE FROM usage_history WHERE ctid = ANY(ARRAY(
         SELECT ctid FROM usage_history
         WHERE subject = ANY($1) AND hours = ANY($2) AND limited IN (false, true) AND starts_at < to_timestamp($3)
         ORDER BY limited, subject, hours, starts_at LIMIT ${ROWS_PER_STATEMENT}))
       RETURNING 1`,
      [Object.values(SUBJECTS), TABLE_STEPS.map((step) => step / HOUR), second],
    );
    return deleted.length === ROWS_PER_STATEMENT;
  }
}
