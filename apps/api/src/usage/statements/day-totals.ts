import type { StatementCounts } from '@spillway/contracts';
import { visitAll } from '../../platform';
import type { CatalogState } from '../../policies';
import { getOrAdd } from '../maps';
import type { Section } from '../storage/journal';
import { billingPeriodAround, dayAround, type Seconds } from './calendar';
import { addCounts, StatementEntries } from './statement-entries';

/**
 * Sums seconds into each key's days. The day on which a customer's billing period begins is cut in
 * two at that instant, so that a period is a sum of whole rows.
 */
export class DayTotals {
  size = 0;
  /** By policy, by the second at which a row starts, and by key. */
  private readonly totals = new Map<string, Map<number, Map<string, StatementCounts>>>();
  /** The latest of each zone, and of each anchor in a zone: finding one is slow. */
  private readonly periods = new Map<string, Seconds>();

  constructor(private readonly catalog: CatalogState) {}

  add(policy: string, second: number, key: string, counts: StatementCounts): void {
    const timeZone = this.catalog.get(policy)?.policy.timeZone;
    const anchor = this.catalog.customers.get(key)?.billingAnchor;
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

  async sections(): Promise<Section[]> {
    const entries = new StatementEntries();
    for (const [policy, starts] of this.totals) {
      for (const [start, keys] of starts)
        await visitAll(keys, ([key, counts]) => entries.add(policy, start, key, counts));
    }
    return entries.sections();
  }

  private startOf(name: string, second: number, find: () => Seconds): number {
    let period = this.periods.get(name);
    if (!period || second < period.from || second >= period.to)
      this.periods.set(name, (period = find()));
    return period.from;
  }
}
