import { Injectable } from '@nestjs/common';
import { nextSlice, sliceIsOver } from '../../platform';
import type { Entries } from './entries';
import { unpack } from './format';
import { sectionsOf } from './journal';
import { endMinuteOf, MINUTE, type Span } from './layout';
import { entriesOf } from './pages';
import { PagesStore, type PageOrJournalRow, type Selection } from './pages.store';

/** Blocks that lie end to end, and the seconds within them that are wanted. */
export interface Cover {
  spans: Span[];
  fromSecond: number;
  toSecond: number;
}

/** Called once for each entry. A key has many: one in each block, and any number in the journal. */
export type EntryVisitor = (entry: Entries, policy: string) => void;

/** Each keeps a statement short, since every other query waits for it on the embedded database. */
const STATEMENT_BYTES = 256 * 1024;
const SPANS_PER_STATEMENT = 120;

/** Reads stored usage. It has all that any replica has acknowledged. */
@Injectable()
export class History {
  constructor(private readonly store: PagesStore) {}

  /** Works through time in order, and calls `afterBatch` when all before some moment has been visited. */
  async scan(
    selection: Selection,
    cover: Cover,
    visit: EntryVisitor,
    afterBatch?: (progress: number) => Promise<void>,
  ): Promise<void> {
    const policies = selection.policies && new Set(selection.policies);
    let spansDone = 0;
    for await (const spans of this.batches(selection, cover.spans)) {
      const fromSecond = Math.max(cover.fromSecond, spans[0]!.minute * MINUTE);
      const toSecond = Math.min(cover.toSecond, endMinuteOf(spans.at(-1)!) * MINUTE);
      for (const row of await this.store.withJournal(selection, spans)) {
        for (const { policy, entries } of partsOf(row)) {
          if (policies && !policies.has(policy)) continue;
          entries.fromSecond = fromSecond;
          entries.toSecond = toSecond;
          while (entries.next()) visit(entries, policy);
          if (sliceIsOver()) await nextSlice();
        }
      }
      spansDone += spans.length;
      await afterBatch?.(spansDone / cover.spans.length);
    }
  }

  /** Cuts spans into runs that one statement can read. */
  async *batches(selection: Selection, spans: Span[]): AsyncGenerator<Span[]> {
    for (let first = 0; first < spans.length; first += SPANS_PER_STATEMENT) {
      const some = spans.slice(first, first + SPANS_PER_STATEMENT);
      const sizes = await this.store.sizes(selection, some);
      let batch: Span[] = [];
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
}

function partsOf(row: PageOrJournalRow): Iterable<{ policy: string; entries: Entries }> {
  return row.step === 0
    ? sectionsOf(unpack(row))
    : [{ policy: row.policy, entries: entriesOf(row) }];
}
