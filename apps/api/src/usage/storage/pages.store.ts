import { Injectable } from '@nestjs/common';
import { Database, type Sql } from '../../platform';
import { columnsOf, packedData } from './bulk';
import { FORMAT } from './format';
import { Overtaken } from './journal.store';
import {
  BY_SECOND,
  endMinuteOf,
  HOUR,
  KEYS,
  SOURCES,
  TOTALS,
  type BlockId,
  type Sheet,
  type BlockSpan,
} from './layout';
import type { PageOrJournalRow } from './packed-usage';
import type { PageBatch } from './page-batches';
import { hashOf, type Page } from './pages';

/** Which of a sheet's pages to read. A page may hold more keys than were asked for. */
export interface Selection {
  sheet: Sheet;
  /** Left out: all of them. */
  policies?: readonly string[];
  keys?: readonly string[];
  limitedOnly?: boolean;
  /** For totals: the reader only sums them, so several policies' may come as one of them. */
  together?: boolean;
}

export interface StoredPage extends Page {
  version: string;
}

export interface UsageState {
  version: number;
  secondsFromMinute: number;
}

/** What a row takes besides its data: header, other columns and index entry. */
const ROW_OVERHEAD_BYTES = 130;

/**
 * A span of over an hour has the pages of the hours within it. OFFSET 0 makes it an index lookup for
 * each span, also before the table has statistics.
 */
const SELECTED_PAGES = `unnest($1::int[], $2::int[]) AS span(length, start), LATERAL (
  SELECT step, minute, policy, limited, part, parts, version, format, data FROM usage_pages
  WHERE sheet = $3 AND step = least(span.length, ${HOUR})
    AND minute >= span.start AND minute < span.start + greatest(span.length / 60, 1)
    AND ($4::text[] IS NULL OR policy = ANY($4)) AND (limited OR NOT $5)
    AND ($6::bigint[] IS NULL OR EXISTS (SELECT FROM unnest($6) AS hash WHERE hash % parts = part))
  OFFSET 0) AS page`;

/** More keys than this are in nearly every page. */
export const MAX_KEYS_TO_LOCATE = 200;

function selecting(
  { sheet, policies, keys, limitedOnly = false }: Selection,
  spans: BlockSpan[],
): unknown[] {
  const hashes = keys && keys.length <= MAX_KEYS_TO_LOCATE ? keys.map(hashOf) : null;
  return [...columnsOf(spans, 'step', 'minute'), sheet, policies ?? null, limitedOnly, hashes];
}

const BLOCKS =
  'unnest($1::smallint[], $2::int[], $3::int[], $4::text[]) AS block(sheet, step, minute, policy)';
const IN_BLOCK =
  'sheet = block.sheet AND step = block.step AND minute = block.minute AND policy = block.policy';
const blockColumns = (blocks: BlockId[]): unknown[][] =>
  columnsOf(blocks, 'sheet', 'step', 'minute', 'policy');

@Injectable()
export class PagesStore {
  constructor(private readonly database: Database) {}

  async state(): Promise<UsageState> {
    const [state] = await this.database.query<UsageState>(
      'SELECT version::float8, seconds_from_minute AS "secondsFromMinute" FROM usage_state',
    );
    return state ?? { version: 0, secondsFromMinute: 0 };
  }

  /** The bytes that reading each span would take, by the span's minute. */
  async sizes(selection: Selection, spans: BlockSpan[]): Promise<Map<number, number>> {
    const rows = await this.database.query<{ minute: number; bytes: number }>(
      `SELECT start AS minute, sum(octet_length(data) + ${ROW_OVERHEAD_BYTES})::float8 AS bytes
       FROM ${SELECTED_PAGES} GROUP BY start`,
      selecting(selection, spans),
    );
    return new Map(rows.map(({ minute, bytes }) => [minute, bytes]));
  }

  /** One statement, so that usage which a rollup is moving is seen exactly once. Spans are in order. */
  withJournal(sql: Sql, selection: Selection, spans: BlockSpan[]): Promise<PageOrJournalRow[]> {
    return sql.query(
      `SELECT step, minute, policy, format, data FROM ${SELECTED_PAGES}
       UNION ALL
       SELECT 0, first_minute, '', format, data FROM usage_journal
       WHERE sheet = $3 AND (limited OR NOT $5) AND last_minute >= $7 AND first_minute < $8`,
      [...selecting(selection, spans), spans[0]!.minute, endMinuteOf(spans.at(-1)!)],
    );
  }

  pages(selection: Selection, spans: BlockSpan[]): Promise<StoredPage[]> {
    return this.database.query(
      `SELECT $3::smallint AS sheet, page.* FROM ${SELECTED_PAGES}`,
      selecting(selection, spans),
    );
  }

  /** All pages of summed blocks. Of second-by-second blocks, the pages of limited keys. */
  pagesToRollInto(blocks: BlockId[]): Promise<Page[]> {
    return this.database.query(
      `SELECT * FROM ${BLOCKS}, LATERAL (
         SELECT limited, part, parts, format, data FROM usage_pages
         WHERE ${IN_BLOCK} AND (limited OR step <> ${BY_SECOND}) OFFSET 0) AS page`,
      blockColumns(blocks),
    );
  }

  /** The oldest pages of hours that start before `minute`, up to about `bytes`. */
  hoursBefore(minute: number, bytes: number): Promise<StoredPage[]> {
    return this.database.query(
      `SELECT * FROM (
         SELECT page.*, sum(octet_length(data)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(data) AS before
         FROM unnest($1::smallint[]) AS wanted, LATERAL (
           SELECT * FROM usage_pages WHERE sheet = wanted AND step = ${HOUR} AND minute < $2
           ORDER BY minute LIMIT 200) AS page
       ) AS pages WHERE before < $3`,
      [[TOTALS, SOURCES, KEYS], minute, bytes],
    );
  }

  async delete(sql: Sql, pages: StoredPage[]): Promise<void> {
    if (pages.length === 0) return;
    await sql.query(
      `DELETE FROM usage_pages WHERE ctid = ANY(ARRAY(
         SELECT old.ctid FROM unnest($1::smallint[], $2::int[], $3::int[], $4::text[], $5::boolean[], $6::int[])
           AS block(sheet, step, minute, policy, limited, part), LATERAL (
           SELECT ctid FROM usage_pages WHERE ${IN_BLOCK} AND limited = block.limited AND part = block.part OFFSET 0) AS old))`,
      [...blockColumns(pages), ...columnsOf(pages, 'limited', 'part')],
    );
  }

  /** The spans of this step that have any block, each found by one step into the index. */
  spansOf(sheet: Sheet, step: number): Promise<BlockSpan[]> {
    return this.database.query(
      `WITH RECURSIVE found(minute) AS (
         SELECT 0
         UNION ALL
         SELECT (SELECT minute FROM usage_pages WHERE sheet = $1 AND step = $2 AND minute > found.minute ORDER BY minute LIMIT 1)
         FROM found WHERE found.minute IS NOT NULL)
       SELECT $2::int AS step, minute FROM found WHERE minute > 0`,
      [sheet, step],
    );
  }

  /** `journalIds` are the rows whose usage is in the new pages. */
  rewrite(readAtVersion: number, batches: PageBatch[], journalIds: string[] = []): Promise<void> {
    return this.commit(readAtVersion, async (sql) => {
      await sql.query('DELETE FROM usage_journal WHERE id = ANY($1)', [journalIds]);
      for (const batch of batches) {
        if (batch.replaced !== '[]') await deleteBlocks(sql, batch);
        await insertPages(sql, batch, readAtVersion + 1);
      }
    });
  }

  async replaceData(sql: Sql, pages: StoredPage[]): Promise<void> {
    await sql.query(
      `UPDATE usage_pages AS stored SET format = ${FORMAT}, data = substring($8::bytea FROM start FOR length)
         FROM unnest($1::smallint[], $2::int[], $3::int[], $4::text[], $5::boolean[], $6::int[], $7::bigint[], $9::int[], $10::int[])
           AS page(sheet, step, minute, policy, limited, part, version, start, length)
         WHERE (stored.sheet, stored.step, stored.minute, stored.policy, stored.limited, stored.part, stored.version)
             = (page.sheet, page.step, page.minute, page.policy, page.limited, page.part, page.version)`,
      [
        ...blockColumns(pages),
        ...columnsOf(pages, 'limited', 'part', 'version'),
        ...packedData(pages),
      ],
    );
  }

  /** Writers work out their pages outside any transaction, and only the first to finish succeeds. */
  commit(version: number, write: (sql: Sql) => Promise<unknown>): Promise<void> {
    return this.database.sqlTransaction(async (sql) => {
      const won = await sql.query(
        `INSERT INTO usage_state AS stored (version) VALUES ($1::bigint + 1)
         ON CONFLICT (singleton) DO UPDATE SET version = excluded.version WHERE stored.version = $1
         RETURNING 1`,
        [version],
      );
      if (won.length === 0) throw new Overtaken();
      await write(sql);
    });
  }
}

/** Keeps `usage_minutes` in step with the rows of `page`, which were added (1) or deleted (-1). */
const countingBytes = (sign: 1 | -1): string =>
  `INSERT INTO usage_minutes AS stored
   SELECT minute, ${sign} * sum(bytes + ${ROW_OVERHEAD_BYTES}) FROM page WHERE step = ${BY_SECOND} GROUP BY minute
   ON CONFLICT (minute) DO UPDATE SET bytes = stored.bytes + excluded.bytes`;

function deleteBlocks(sql: Sql, { replaced }: PageBatch): Promise<unknown> {
  return sql.query(
    `WITH page AS (
       DELETE FROM usage_pages WHERE ctid = ANY(ARRAY(
         SELECT old.ctid FROM json_to_recordset($1) AS block(sheet smallint, step int, minute int, policy text),
           LATERAL (SELECT ctid FROM usage_pages WHERE ${IN_BLOCK} OFFSET 0) AS old))
       RETURNING step, minute, octet_length(data) AS bytes)
     ${countingBytes(-1)}`,
    [replaced],
  );
}

function insertPages(sql: Sql, { pages, data }: PageBatch, version: number): Promise<unknown> {
  return sql.query(
    `WITH page AS (
       INSERT INTO usage_pages (sheet, step, minute, policy, limited, part, parts, version, format, data)
       SELECT sheet, step, minute, policy, limited, part, parts, $1, format, substring($2::bytea FROM start FOR length)
       FROM json_to_recordset($3) AS page(sheet smallint, step int, minute int, policy text,
         limited boolean, part int, parts int, format smallint, start int, length int)
       RETURNING step, minute, octet_length(data) AS bytes)
     ${countingBytes(1)}`,
    [version, data, pages],
  );
}
