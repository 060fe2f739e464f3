import { Injectable } from '@nestjs/common';
import { Database, nextSlice, sliceIsOver } from '../../platform';
import { appendStatements } from '../statements/statement-journal.store';
import { columnsOf, packedData } from './bulk';
import { FORMAT, type Packed } from './format';
import { journalRowsOf, type JournalRow, type Section } from './journal';
import type { Sheet } from './layout';

export interface Cursor {
  instanceId: string;
  seq: number;
  shiftSeconds: number;
}

export interface CursorMove extends Cursor {
  /** The first report that the move counts. */
  firstSeq: number;
}

export interface JournalBacklog {
  bytes: number;
  /** Of the rows that were stored first and last; 0 with none. */
  oldestId: number;
  newestId: number;
  ageSeconds: number;
  firstMinute: number;
}

export interface StoredJournalRow extends Packed {
  id: string;
  sheet: Sheet;
}

/** Another writer changed what this one had read. Reading again and retrying is safe. */
export class Overtaken extends Error {}

export async function toJournalRows(sections: Section[]): Promise<JournalRow[]> {
  const rows: JournalRow[] = [];
  for (const row of journalRowsOf(sections)) {
    rows.push(row);
    if (sliceIsOver()) await nextSlice();
  }
  return rows;
}

@Injectable()
export class UsageJournalStore {
  constructor(private readonly database: Database) {}

  async cursors(instanceIds: string[]): Promise<Map<string, Cursor>> {
    const rows = await this.database.query<Cursor>(
      `SELECT instance_id AS "instanceId", seq::float8, shift_seconds AS "shiftSeconds"
       FROM usage_cursors WHERE instance_id = ANY($1)`,
      [instanceIds],
    );
    return new Map(rows.map((row) => [row.instanceId, row]));
  }

  /** Stores the rows, and those for statements, and moves the cursors together, unless one of the reports is already counted. */
  append(rows: JournalRow[], moves: CursorMove[], stated: JournalRow[] = []): Promise<void> {
    return this.database.sqlTransaction(async (sql) => {
      // In one order, so that two replicas never wait for each other.
      const moved = await sql.query(
        `INSERT INTO usage_cursors AS stored (instance_id, seq, shift_seconds, seen_at)
         SELECT *, now() FROM unnest($1::text[], $2::bigint[], $3::float8[]) ORDER BY 1
         ON CONFLICT (instance_id) DO UPDATE
         SET seq = excluded.seq, shift_seconds = excluded.shift_seconds, seen_at = excluded.seen_at
         WHERE stored.seq < ($4::jsonb ->> stored.instance_id)::bigint
         RETURNING 1`,
        [
          ...columnsOf(moves, 'instanceId', 'seq', 'shiftSeconds'),
          Object.fromEntries(moves.map(({ instanceId, firstSeq }) => [instanceId, firstSeq])),
        ],
      );
      if (moved.length < moves.length) throw new Overtaken();
      await sql.query(
        `INSERT INTO usage_journal (sheet, limited, first_minute, last_minute, size, format, data)
         SELECT sheet, limited, first_minute, last_minute, size, ${FORMAT}, substring($6::bytea FROM start FOR length)
         FROM unnest($1::smallint[], $2::boolean[], $3::int[], $4::int[], $5::int[], $7::int[], $8::int[])
           AS row(sheet, limited, first_minute, last_minute, size, start, length)`,
        [
          ...columnsOf(rows, 'sheet', 'limited', 'firstMinute', 'lastMinute', 'size'),
          ...packedData(rows),
        ],
      );
      await appendStatements(sql, stated);
    });
  }

  async backlog(): Promise<JournalBacklog> {
    const [backlog] = await this.database.query<JournalBacklog>(
      `SELECT coalesce(sum(size), 0)::float8 AS bytes,
              coalesce(min(id), 0)::float8 AS "oldestId", coalesce(max(id), 0)::float8 AS "newestId",
              coalesce(extract(epoch FROM now() - min(stored_at)), 0)::float8 AS "ageSeconds",
              coalesce(min(first_minute), 0) AS "firstMinute"
       FROM usage_journal`,
    );
    return backlog!;
  }

  /** The oldest row and later ones of the same hour, up to about `bytes` before compression. */
  oldest(bytes: number): Promise<StoredJournalRow[]> {
    return this.database.query(
      `SELECT id, sheet, format, data FROM (
         SELECT id, sheet, format, data, sum(size) OVER (ORDER BY id) - size AS before FROM usage_journal
         WHERE first_minute / 60 = (SELECT first_minute / 60 FROM usage_journal ORDER BY id LIMIT 1)
       ) AS hour WHERE before < $1 ORDER BY id`,
      [bytes],
    );
  }

  async forgetCursors(unseenSince: Date): Promise<void> {
    await this.database.query('DELETE FROM usage_cursors WHERE seen_at < $1', [unseenSince]);
  }
}
