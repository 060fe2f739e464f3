import type { StatementCounts } from '@spillway/contracts';
import { batchesOf } from '../../platform/batches';
import { getOrAdd } from '../maps';
import type { Packed } from '../storage/format';
import { journalRowsOf, type JournalRow } from '../storage/journal';
import { billingPeriodAround, dayAround, type Seconds } from './calendar';
import { addCounts, entriesIn, StatementEntries, type StatementEntry } from './statement-entries';

/** Bounds the memory of one merge. */
const MAX_KEYS_MERGED = 200_000;
const KEYS_PER_LOOKUP = 500;

export interface MergeHost {
  /** The next rows of the statements' journal; none at its end. Every row given out is merged. */
  nextRows(): Promise<Packed[]>;
  timeZoneOf(policy: string): Promise<string | undefined>;
  billingAnchorsOf(keys: string[]): Promise<(string | undefined)[]>;
}

/** Sums the journal's seconds into one entry for each key and day. */
export async function mergeDays(_: undefined, host: MergeHost): Promise<JournalRow[]> {
  const totals = new DayTotals();
  const timeZones = new Map<string, string | undefined>();
  const anchors = new Map<string, string | undefined>();
  while (totals.size < MAX_KEYS_MERGED) {
    const rows = await host.nextRows();
    if (rows.length === 0) break;
    for (const row of rows) {
      const entries = [...entriesIn(row)];
      const newKeys = entries.flatMap(({ key }) => (anchors.has(key) ? [] : key));
      for (const keys of batchesOf(newKeys, KEYS_PER_LOOKUP))
        (await host.billingAnchorsOf(keys)).forEach((anchor, at) => anchors.set(keys[at]!, anchor));
      for (const entry of entries) {
        const { policy, key } = entry;
        if (!timeZones.has(policy)) timeZones.set(policy, await host.timeZoneOf(policy));
        totals.add(entry, timeZones.get(policy), anchors.get(key));
      }
    }
  }
  return totals.journalRows();
}

/**
 * The day on which a customer's billing period begins is cut in two at that instant, so that a
 * period is a sum of whole rows.
 */
class DayTotals {
  size = 0;
  /** By policy, by the second at which a row starts, and by key. */
  private readonly totals = new Map<string, Map<number, Map<string, StatementCounts>>>();
  /** The latest of each zone, and of each anchor in a zone: finding one is slow. */
  private readonly periods = new Map<string, Seconds>();

  add(
    { policy, second, key, counts }: StatementEntry,
    timeZone: string | undefined,
    anchor: string | undefined,
  ): void {
    let start = this.startOf(`${timeZone}`, second, () => dayAround(second, timeZone));
    if (anchor) {
      const find = (): Seconds => billingPeriodAround(second, timeZone, anchor);
      start = Math.max(start, this.startOf(`${timeZone} ${anchor}`, second, find));
    }
    const starts = getOrAdd(
      this.totals,
      policy,
      () => new Map<number, Map<string, StatementCounts>>(),
    );
    const keys = getOrAdd(starts, start, () => new Map<string, StatementCounts>());
    const total = keys.get(key);
    if (total) return addCounts(total, counts);
    keys.set(key, counts);
    this.size++;
  }

  journalRows(): JournalRow[] {
    const entries = new StatementEntries();
    for (const [policy, starts] of this.totals) {
      for (const [start, keys] of starts)
        for (const [key, counts] of keys) entries.add(policy, start, key, counts);
    }
    return [...journalRowsOf(entries.sections())];
  }

  private startOf(name: string, second: number, find: () => Seconds): number {
    let period = this.periods.get(name);
    if (!period || second < period.from || second >= period.to)
      this.periods.set(name, (period = find()));
    return period.from;
  }
}
