import { Injectable } from '@nestjs/common';
import { Database, nextSlice, sliceIsOver, visitAll, type Sql } from '../../platform';
import type { Cell, CellVisitor } from './cell';
import { readSums, spansWithRows, type TimeSteps } from './history-queries';
import { endMinuteOf, MINUTE, type BlockSpan } from './layout';
import { visitPacked, type PackedUsage, type PageOrJournalRow } from './packed-usage';
import { PagesStore, type Selection } from './pages.store';
import { ReadersAndWriter } from './readers-and-writer';

/** Blocks that lie end to end, and the seconds within them that are wanted. */
export interface BlockRange {
  spans: BlockSpan[];
  fromSecond: number;
  toSecond: number;
  /** How finely the reader tells times apart. Left out, it only sums. */
  slots?: TimeSteps;
}

export interface ScanOptions {
  /** Leaves out what has reached the history table. */
  packedOnly?: boolean;
}

interface Found {
  packed: PageOrJournalRow[];
  cells: Iterable<[Cell, string, string]>;
}

/** Each keeps a statement short, since every other query waits for it on the embedded database. */
const STATEMENT_BYTES = 128 * 1024;
const SPANS_PER_STATEMENT = 200;
const ALL_TIME: TimeSteps = { from: 0, seconds: 1e12 };

/** Reads stored usage. It has all that any replica has acknowledged. */
@Injectable()
export class History {
  private readonly turns = new ReadersAndWriter();

  constructor(
    private readonly database: Database,
    private readonly store: PagesStore,
  ) {}

  /** Visits the cells of exactly the selected keys, working through time in order. A key has many. */
  async scan(
    selection: Selection,
    cover: BlockRange,
    visit: CellVisitor,
    options?: ScanOptions,
  ): Promise<void> {
    const wanted = {
      policies: selection.policies && new Set(selection.policies),
      keys: selection.keys && new Set(selection.keys),
    };
    for await (const { packed, cells } of this.pieces(selection, cover, options)) {
      await visitAll(cells, (found) => visit(...found));
      for (const row of packed.rows) {
        visitPacked(row, packed, wanted, visit);
        if (sliceIsOver()) await nextSlice();
      }
    }
  }

  /** What `scan` visits, before it is unpacked. `progress` runs up to 1. */
  async *pieces(
    selection: Selection,
    cover: BlockRange,
    { packedOnly }: ScanOptions = {},
  ): AsyncGenerator<{ packed: PackedUsage; cells: Found['cells']; progress: number }, undefined> {
    let spansDone = 0;
    for await (const spans of this.batches(selection, cover.spans)) {
      const fromSecond = Math.max(cover.fromSecond, spans[0]!.minute * MINUTE);
      const toSecond = Math.min(cover.toSecond, endMinuteOf(spans.at(-1)!) * MINUTE);
      const inTable = packedOnly ? [] : spansWithRows(spans);
      const { packed: rows, cells } = await this.read(selection, spans, inTable, cover.slots);
      spansDone += spans.length;
      const progress = spansDone / cover.spans.length;
      yield { packed: { rows, fromSecond, toSecond }, cells, progress };
    }
  }

  /** Cuts spans into runs whose pages one statement can read. */
  async *batches(selection: Selection, spans: BlockSpan[]): AsyncGenerator<BlockSpan[]> {
    for (let first = 0; first < spans.length; first += SPANS_PER_STATEMENT) {
      const some = spans.slice(first, first + SPANS_PER_STATEMENT);
      const sizes = await this.store.sizes(selection, some);
      let batch: BlockSpan[] = [];
      let bytes = 0;
      for (const span of some) {
        batch.push(span);
        bytes += sizes.get(span.minute) ?? 0;
        if (bytes < STATEMENT_BYTES) continue;
        yield batch;
        batch = [];
        bytes = 0;
      }
      if (batch.length > 0) yield batch;
    }
  }

  /** For whoever writes to the history table. */
  writing(write: () => Promise<void>): Promise<void> {
    return this.database.embedded ? this.turns.write(write) : write();
  }

  /**
   * Sees an hour that is moving into the table exactly once: from one snapshot or, where a
   * transaction would hold the only connection, by keeping the writer out.
   */
  private async read(
    selection: Selection,
    spans: BlockSpan[],
    inTable: BlockSpan[],
    slots = ALL_TIME,
  ): Promise<Found> {
    if (inTable.length === 0)
      return { packed: await this.store.withJournal(this.database, selection, spans), cells: [] };
    const readBoth = async (sql: Sql): Promise<Found> => ({
      packed: await this.store.withJournal(sql, selection, spans),
      cells: await readSums(sql, selection, inTable, slots),
    });
    if (this.database.embedded) return this.turns.read(() => readBoth(this.database));
    return this.database.sqlTransaction(async (sql) => {
      await sql.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY');
      return readBoth(sql);
    });
  }
}
