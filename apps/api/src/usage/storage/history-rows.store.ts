import { Injectable } from '@nestjs/common';
import { batchesOf, Database, fromStoredText, toStoredText, type Sql } from '../../platform';
import {
  fieldsOf,
  FIGURE_COLUMNS,
  ID_COLUMNS,
  idFieldsOf,
  namesOf,
  SUBJECTS,
  SUMS_OF_GROUP,
  tallyOf,
  type HistoryRow,
  type RowId,
  type Sums,
} from './history-row';
import { HOUR, TABLE_STEPS, type Sheet } from './layout';

/** The rows of one sheet and policy in one hour, six hours or day. */
export type RowBlock = Omit<RowId, 'key'>;

const GIVEN = 'json_populate_recordset(NULL::usage_history, $1) WITH ORDINALITY AS given';
const IS_GIVEN = ID_COLUMNS.map((name) => `${name} = given.${name}`).join(' AND ');
/** The conditions fit the index by time. */
const IN_GIVEN_BLOCK = `subject = given.subject AND hours = given.hours AND limited IN (false, true)
  AND starts_at = given.starts_at AND policy = given.policy`;
const ROWS_PER_DELETE = 2000;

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
    for (const some of batchesOf(ids)) {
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
    for (const some of batchesOf(rows, 500)) {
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
    const rows = await this.database.query<{ policy: string; key: string }>(
      `SELECT row.* FROM ${GIVEN}, LATERAL (
         SELECT policy, key FROM usage_history WHERE ${IN_GIVEN_BLOCK} AND ${condition}
         ORDER BY limited, rejected + exhausted, admitted) AS row`,
      [jsonOfBlocks([block])],
    );
    return rows.map((row) => ({ ...block, ...namesOf(block.sheet, row) }));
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
         ORDER BY limited, subject, hours, starts_at LIMIT ${ROWS_PER_DELETE}))
       RETURNING 1`,
      [Object.values(SUBJECTS), TABLE_STEPS.map((step) => step / HOUR), second],
    );
    return deleted.length === ROWS_PER_DELETE;
  }
}
