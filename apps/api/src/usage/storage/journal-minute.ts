import { getOrAdd } from '../maps';
import { ByteReader, ByteWriter } from './bytes';
import { beginEntry, readValues, writeCell, writeValues } from './entries';
import { unpack } from './format';
import { sectionsOf } from './journal';
import type { StoredJournalRow } from './journal.store';
import {
  BY_SECOND,
  KEYS,
  MINUTE,
  minuteOf,
  OTHER_KEY,
  SOURCES,
  TOTALS,
  type BlockId,
} from './layout';
import { entriesOf, PageWriter, type Page } from './pages';
import { PlacesByKey } from './places-by-key';
import { countExhausted } from './summary';
import {
  addTally,
  addValue,
  clearTally,
  exhaustedOf,
  LAST_SEEN,
  LATENESS,
  limitedOf,
  newNotedTally,
  SQUARED_EXCESS,
  STATED_ADMITTED,
  STATED_REJECTED,
} from './tally';

/** A cell is noted as one number, which sorts by time: its second in the minute, then its place. */
const PLACES = 2 ** 24;
export const MAX_BATCH_BYTES = PLACES / 2;

/** What a batch of the journal holds of one sheet, policy and minute. */
export class JournalMinute {
  /** Each key's cells in the journal; after `secondPages`, its one sum. */
  private readonly byKey = new PlacesByKey();

  private constructor(
    readonly block: BlockId,
    private readonly journal: ByteReader,
  ) {}

  static allIn(rows: StoredJournalRow[]): JournalMinute[] {
    const minutes = new Map<string, JournalMinute>();
    for (const sheet of [TOTALS, SOURCES, KEYS] as const) {
      const joined = new ByteWriter();
      for (const row of rows) if (row.sheet === sheet) joined.append(unpack(row));
      const journal = new ByteReader(joined.view());
      for (const { policy, second, entries } of sectionsOf(journal.bytes)) {
        const block: BlockId = { sheet, policy, step: BY_SECOND, minute: minuteOf(second) };
        const { byKey } = getOrAdd(minutes, nameOf(block), () => new JournalMinute(block, journal));
        while (entries.next() && entries.nextCell()) {
          byKey.add(entries.key(), entries.label(), (second % MINUTE) * PLACES + entries.valuesAt);
        }
      }
    }
    return [...minutes.values()].sort((a, b) => a.block.minute - b.block.minute);
  }

  /** The sums of some minutes together, once each has made its `secondPages`. */
  static sumsOf(minutes: JournalMinute[]): PlacesByKey {
    if (minutes.length === 1) return minutes[0]!.byKey;
    const all = new PlacesByKey();
    for (const { byKey } of minutes) {
      for (const [index, key] of byKey.keys.entries())
        all.add(key, byKey.labels[index]!, byKey.placesOf(index)[0]!);
    }
    return all;
  }

  /**
   * Merges the instances' cells second by second, and writes each key's sum to `sums`.
   * `stored` are the minute's limited pages so far.
   */
  secondPages(stored: Page[], sums: ByteWriter): Page[] {
    const counted = exhaustedSecondsIn(stored);
    const writers = [new PageWriter(this.block, false), new PageWriter(this.block, true)];
    const [cell, tally] = [newNotedTally(), newNotedTally()];
    const { byKey } = this;
    for (const [index, key] of byKey.keys.entries()) {
      const cells = byKey
        .placesOf(index)
        .reverse()
        .sort((a, b) => a - b);
      const exhausted: number[] = [];
      const runs = [0, 0];
      clearTally(tally);
      for (let at = 0; at < cells.length;) {
        const offset = Math.floor(cells[at]! / PLACES);
        const second = this.block.minute * MINUTE + offset;
        let empty = true;
        for (clearTally(cell); at < cells.length && cells[at]! < (offset + 1) * PLACES; at++) {
          this.journal.at = cells[at]! % PLACES;
          empty &&= this.journal.bytes[this.journal.at] === 0;
          readValues(this.journal, cell);
        }
        const kind = Number(key === OTHER_KEY || limitedOf(cell) > 0);
        runs[kind] ||= beginEntry(writers[kind]!.out, key, byKey.labels[index]!);
        addTally(tally, cell);
        // Only an hour's sum is ever asked what it has in the statements.
        writeCell(writers[kind]!.out, offset, cell.fill(0, STATED_ADMITTED, STATED_REJECTED + 1));
        if (!empty) addValue(tally, LAST_SEEN, second);
        if (exhaustedOf(cell) > 0) exhausted.push(second);
      }
      for (const [kind, writer] of writers.entries()) {
        if (runs[kind] === 0) continue;
        writer.out.endRun(runs[kind]!);
        writer.wrote(key);
      }
      if (exhausted.length > 0) countExhausted(tally, exhausted, counted.get(key));
      byKey.replace(index, sums.length);
      writeValues(sums, tally.fill(0, SQUARED_EXCESS, LATENESS + 1));
    }
    return writers.flatMap((writer) => writer.pages());
  }
}

export function nameOf({ sheet, step, minute, policy }: BlockId): string {
  return `${sheet} ${step} ${minute} ${policy}`;
}

function exhaustedSecondsIn(pages: Page[]): Map<string, number[]> {
  const seconds = new Map<string, number[]>();
  for (const page of pages) {
    for (const entry = entriesOf(page); entry.next();) {
      const ofKey = getOrAdd(seconds, entry.key(), () => []);
      while (entry.nextCell()) if (entry.exhausted) ofKey.push(entry.second);
    }
  }
  return seconds;
}
