import { Injectable } from '@nestjs/common';
import { Database, type Sql } from '../../platform';
import { columnsOf, packedData } from '../storage/bulk';
import { FORMAT, type Packed } from '../storage/format';
import type { JournalRow } from '../storage/journal';

export interface WaitingRow extends Packed {
  id: number;
}

/** `merged` rows have each key once, and are ready to be added to the statements. */
export async function appendStatements(
  sql: Sql,
  rows: JournalRow[],
  merged = false,
): Promise<void> {
  if (rows.length === 0) return;
  await sql.query(
    `INSERT INTO statement_journal (merged, first_minute, format, data)
     SELECT $1, first_minute, ${FORMAT}, substring($3::bytea FROM start FOR length)
     FROM unnest($2::int[], $4::int[], $5::int[]) AS row(first_minute, start, length)`,
    [merged, ...columnsOf(rows, 'firstMinute'), ...packedData(rows)],
  );
}

/** Calls that are acknowledged, but not yet in the statements' rows. */
@Injectable()
export class StatementJournalStore {
  constructor(private readonly database: Database) {}

  /** The last row that has calls from before this minute; 0 if none has. */
  async lastId(beforeMinute: number, merged: boolean): Promise<number> {
    const [row] = await this.database.query<{ id: number }>(
      `SELECT coalesce(max(id), 0)::float8 AS id FROM statement_journal WHERE first_minute < $1 AND merged = $2`,
      [beforeMinute, merged],
    );
    return row!.id;
  }

  read(merged: boolean, afterId: number, lastId: number, count: number): Promise<WaitingRow[]> {
    return this.database.query(
      `SELECT id::float8, format, data FROM statement_journal AS row
       WHERE merged = $1 AND id > $2 AND id <= $3 ORDER BY row.id LIMIT $4`,
      [merged, afterId, lastId, count],
    );
  }

  /** Says whether all were still there. If not, another replica has taken some. */
  async take(sql: Sql, ids: number[]): Promise<boolean> {
    const taken = await sql.query('DELETE FROM statement_journal WHERE id = ANY($1) RETURNING 1', [
      ids,
    ]);
    return taken.length === ids.length;
  }
}
