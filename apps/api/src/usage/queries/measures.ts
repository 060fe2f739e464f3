import { Injectable } from '@nestjs/common';
import { visitAll } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { compareText } from '../compare-text';
import { firstInOrder } from '../first-in-order';
import { ByPolicy } from '../maps';
import { KEYS, OTHER_KEY } from '../storage/layout';
import { MAX_KEYS_TO_LOCATE, type Selection } from '../storage/pages.store';
import { FULLY_USED } from '../storage/tally';
import { waitPercentileOf } from './figures';
import { AlertFigures } from './alert-figures';
import type { TimeRange } from './time-range';
import { TimeRanges } from './time-ranges';
import { UsageReader } from './usage-reader';

export type Measure = 'exhaustedMinutes' | 'rejected' | 'rejectedShare' | 'waitMs' | 'peakUse';

export interface MeasureQuery {
  per: 'key' | 'policy';
  /** Left out: every policy. */
  policy?: string;
  key?: string;
  keys?: string[];
  keyPrefix?: string;
  fromMs: number;
  toMs: number;
  measure: Measure;
  /** For `waitMs`. */
  percentile?: number;
  minCalls: number;
  atLeast: number;
  limit: number;
}

export interface Measured {
  policy: string;
  key: string | null;
  value: number;
  calls: number;
  rejected: number;
  waited: number;
  plan?: string;
}

const MEASURES: Record<Measure, (figures: AlertFigures, percentile: number) => number> = {
  exhaustedMinutes: (figures) => figures.exhaustedMinutes,
  rejected: (figures) => figures.rejected,
  rejectedShare: (figures) => figures.rejected / figures.calls,
  waitMs: ({ waits }, percentile) => (waits && waitPercentileOf(waits, percentile)) ?? 0,
  peakUse: (figures) => figures.peakUsed / FULLY_USED,
};

type FiguresByKey = ByPolicy<AlertFigures>;

const MAX_SHARED_READS = 4;

/** Lets queries that follow each other read the same policies and range only once. */
export class SharedReads {
  private reads: { name: string; byKey: Promise<FiguresByKey> }[] = [];

  once(name: string, read: () => Promise<FiguresByKey>): Promise<FiguresByKey> {
    const known = this.reads.find((each) => each.name === name) ?? { name, byKey: read() };
    const others = this.reads.filter((each) => each !== known);
    this.reads = [known, ...others].slice(0, MAX_SHARED_READS);
    return known.byKey;
  }
}

/** The keys or policies whose usage reaches a threshold, highest first. Only those with calls count. */
@Injectable()
export class UsageMeasures {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
  ) {}

  async measure(query: MeasureQuery, shared = new SharedReads()): Promise<Measured[]> {
    const range = await this.ranges.of({ from: query.fromMs, to: query.toMs });
    const policies =
      query.policy === undefined
        ? this.catalog.state.all().map(({ policy }) => policy.name)
        : [query.policy];
    const byKey =
      query.per === 'key'
        ? await this.ofKeys(policies, range, query, shared)
        : await this.ofPolicies(policies, range);
    return firstInOrder(
      await reaching(byKey, query),
      query.limit,
      (a, b) =>
        b.value - a.value ||
        b.rejected - a.rejected ||
        compareText(a.key ?? a.policy, b.key ?? b.policy),
    );
  }

  private async ofPolicies(policies: string[], range: TimeRange): Promise<FiguresByKey> {
    const byKey = new ByPolicy(() => new AlertFigures());
    await this.reader.totals(policies, range.whole(), (cell, policy) =>
      byKey.at(policy, '').add(cell),
    );
    return byKey;
  }

  /** At least the keys that reach the threshold. */
  private async ofKeys(
    policies: string[],
    range: TimeRange,
    query: MeasureQuery,
    shared: SharedReads,
  ): Promise<FiguresByKey> {
    const readAll = (limitedOnly: boolean): Promise<FiguresByKey> =>
      shared.once(`${query.policy} ${query.fromMs} ${query.toMs} ${limitedOnly}`, () =>
        this.read({ sheet: KEYS, policies, limitedOnly }, range),
      );
    let keys = query.key === undefined ? query.keys : [query.key];
    if (!keys && query.measure !== 'peakUse' && query.atLeast > 0) {
      // The pages of limited keys are few, and lack only calls that would lower a share.
      const likely = await reaching(await readAll(true), { ...query, minCalls: 0 });
      keys = likely.map(({ key }) => key!);
    }
    return keys && keys.length <= MAX_KEYS_TO_LOCATE
      ? this.read({ sheet: KEYS, policies, keys }, range)
      : readAll(false);
  }

  private async read(selection: Selection, range: TimeRange): Promise<FiguresByKey> {
    const byKey = new ByPolicy(() => new AlertFigures());
    if (selection.keys?.length === 0) return byKey;
    await this.reader.cells(selection, range.whole(), (cell, policy, key) => {
      if (key !== OTHER_KEY) byKey.at(policy, key).add(cell);
    });
    return byKey;
  }
}

async function reaching(byKey: FiguresByKey, query: MeasureQuery): Promise<Measured[]> {
  const { per, keyPrefix = '', measure, percentile = 95, minCalls, atLeast } = query;
  const keys = query.keys && new Set(query.keys);
  const reached: Measured[] = [];
  await visitAll(byKey, ({ policy, key, value: figures }) => {
    const { calls, rejected, label } = figures;
    const waited = figures.waits?.reduce((sum, count) => sum + count, 0) ?? 0;
    const value = MEASURES[measure](figures, percentile);
    if (calls === 0 || calls < minCalls || value < atLeast) return;
    if (!key.startsWith(keyPrefix) || (keys && !keys.has(key))) return;
    const plan = label || undefined;
    reached.push({ policy, key: per === 'key' ? key : null, value, calls, rejected, waited, plan });
  });
  return reached;
}
