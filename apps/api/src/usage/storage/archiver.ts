import { Injectable } from '@nestjs/common';
import { batchesOf, Jobs, nextSlice, sliceIsOver } from '../../platform';
import { KeptKeys } from '../intake/kept-keys';
import { HistoryRowsStore, type RowBlock } from './history-rows.store';
import { HistoryWriter, ROWS_PER_CHANGE, type RowChanges } from './history-writer';
import {
  HOUR,
  MINUTE,
  minuteOf,
  nowSecond,
  OTHER_KEY,
  roundDown,
  TABLE_STEPS,
  TOTALS,
} from './layout';
import { pack } from './format';
import { entriesOf } from './pages';
import { PagesStore } from './pages.store';
import { clearTally, newNotedTally } from './tally';

const CHECK_MS = 5000;
/** Late reports mostly come within this time, and replicas' clocks differ by less. */
const SETTLING_SECONDS = 2 * MINUTE;
/** Compressed: more than one change takes. */
const BATCH_BYTES = 6 * 1024;

/** The first hour that stays packed, as a minute since 1970. */
export function firstOpenMinute(): number {
  return minuteOf(roundDown(nowSecond() - SETTLING_SECONDS, HOUR));
}

/**
 * Moves each hour that has ended from its packed pages into the history table, adding it to the
 * rows of its hour, its six hours and its day. A late report packs its hour anew, and is moved in turn.
 */
@Injectable()
export class Archiver {
  /** Blocks of rows that have grown since they were last held to their cap. */
  private readonly grown = new Map<string, RowBlock>();

  constructor(
    private readonly pages: PagesStore,
    private readonly rows: HistoryRowsStore,
    private readonly writer: HistoryWriter,
    private readonly keptKeys: KeptKeys,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('usage-archive', CHECK_MS, (signal) => this.drain(signal));
  }

  async drain(signal?: AbortSignal): Promise<void> {
    for (let more = true; more && !signal?.aborted;)
      await this.writer.change(async (changes) => (more = await this.moveSome(changes)));
    await this.holdToCaps(signal);
  }

  private async moveSome(changes: RowChanges): Promise<boolean> {
    const due = await this.pages.hoursBefore(firstOpenMinute(), BATCH_BYTES);
    if (due.length === 0) return false;
    // Totals go first: they are how the blocks of a policy's keys are found.
    const pages = due.filter(({ sheet }) => sheet === due[0]!.sheet);
    const tally = newNotedTally();
    for (const page of pages) {
      const { sheet, policy } = page;
      const blocks = TABLE_STEPS.map((step) => {
        return { sheet, policy, step, start: roundDown(page.minute * MINUTE, step) };
      });
      for (const entry = entriesOf(page); entry.next() && entry.nextCell();) {
        if (changes.additions.size >= ROWS_PER_CHANGE) {
          changes.shortenedPage = { ...page, ...pack(entry.reader.bytes.subarray(entry.start)) };
          return true;
        }
        const [key, label] = [entry.key(), entry.label()];
        entry.addTo(clearTally(tally));
        for (const block of blocks) changes.add({ ...block, key }, label, tally);
        if (sliceIsOver()) await nextSlice();
      }
      if (sheet !== TOTALS)
        for (const block of blocks) this.grown.set(JSON.stringify(block), block);
      changes.removedPages.push(page);
    }
    return true;
  }

  /** An hour's keys are bounded, but a day's could be 24 times as many. */
  private async holdToCaps(signal?: AbortSignal): Promise<void> {
    for (const batch of batchesOf(this.grown, 50)) {
      if (signal?.aborted) return;
      const sizes = await this.rows.sizes(batch.map(([, block]) => block));
      for (const [at, [name, block]] of batch.entries()) {
        if (sizes[at]! > this.keptKeys.limitOf(block).cap) await this.foldLightest(block);
        this.grown.delete(name);
      }
    }
  }

  private async foldLightest(block: RowBlock): Promise<void> {
    const { cap, isOverridden, isAlwaysKept } = this.keptKeys.limitOf(block);
    const ids = (await this.rows.idsIn(block, `key <> ''`)).filter(({ key }) => !isAlwaysKept(key));
    const lightestFirst = [
      ...ids.filter(({ key }) => !isOverridden(key)),
      ...ids.filter(({ key }) => isOverridden(key)),
    ];
    for (const some of batchesOf(
      lightestFirst.slice(0, Math.max(0, ids.length - cap)),
      ROWS_PER_CHANGE,
    )) {
      await this.writer.change(async (changes) => {
        for (const row of (await this.rows.read(some)).values()) {
          row.tally.notes!.clear();
          changes.move({ ...row, label: '' }, OTHER_KEY);
        }
      });
    }
  }
}
