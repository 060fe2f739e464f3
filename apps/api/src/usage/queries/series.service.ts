import { Injectable } from '@nestjs/common';
import type {
  FleetUsageQuery,
  PoliciesUsage,
  RangeQuery,
  Sparkline,
  Usage,
  UsageQuery,
} from '@spillway/contracts';
import { visitAll } from '../../platform';
import { getOrAdd } from '../maps';
import { newSummary, Summary } from '../storage/summary';
import * as t from '../storage/tally';
import type { Viewer } from '../visible-policies';
import { CallsSince } from './calls-since';
import { shownTo } from './causes';
import { countOnce } from './count-once';
import { figuresOf } from './figures';
import { nameOfKey } from './key-names';
import { limitNowOf } from './limit-now';
import { Series } from './series';
import type { TimeRange } from './time-range';
import { TimeRanges } from './time-ranges';
import { addToLine, selectionOf, UsageReader } from './usage-reader';

const SPARKLINE_POINTS = 30;

/** Usage against time: of several policies together, of one policy, or of one key. */
@Injectable()
export class SeriesService {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
    private readonly callsSince: CallsSince,
  ) {}

  async ofPolicies(policies: string[], query: FleetUsageQuery): Promise<Usage> {
    const range = await this.ranges.of(query, query.points);
    const { series, total } = await this.sumOf(policies, range);
    const counted = new Set(policies);
    series.revise((tally) => countOnce(tally, counted));
    const blank = await this.reader.blankLines(policies, range, true);
    return {
      ...range.stepped,
      totals: figuresOf(countOnce(total, counted)),
      series: series.points(policies.map(blank)),
      causes: series.causes(),
      folded: null,
    };
  }

  async ofPolicy(policy: string, query: FleetUsageQuery): Promise<Usage> {
    const range = await this.ranges.of(query, query.points);
    const { series, total } = await this.sumOf([policy], range);
    return this.usageOf(policy, range, series, total);
  }

  async ofKey(viewer: Viewer, policy: string, key: string, query: UsageQuery): Promise<Usage> {
    const range = await this.ranges.of(query, query.points);
    const usage = await this.ofKeyIn(viewer, policy, key, range);
    if (query.since === undefined) return usage;
    const limit = limitNowOf(viewer.catalog.require(policy), key, usage.plan);
    return { ...usage, since: await this.callsSince.count({ policy, key }, query.since, limit) };
  }

  async ofKeyIn(viewer: Viewer, policy: string, key: string, range: TimeRange): Promise<Usage> {
    const series = new Series(range);
    const summary = new Summary();
    await this.reader.cells(selectionOf([{ policy, key }]), range.byStep(), (cell) => {
      summary.add(cell);
      series.add(cell);
    });
    const usage = await this.usageOf(policy, range, series, summary.tally);
    return {
      ...usage,
      key,
      name: nameOfKey(viewer.catalog, { policy, key }),
      plan: summary.label || undefined,
      causes: shownTo(viewer.actor, usage.causes),
    };
  }

  async byPolicy(policies: string[], query: RangeQuery): Promise<PoliciesUsage> {
    const range = await this.ranges.of(query, SPARKLINE_POINTS);
    const blank = await this.reader.blankLines(policies, range);
    const rows = new Map<string, { summary: Summary; admitted: Sparkline; rejected: Sparkline }>();
    const tally = t.newTally();
    await this.reader.totals(policies, range.byStep(), (cell, policy) => {
      const row = getOrAdd(rows, policy, () => ({
        summary: new Summary(),
        admitted: blank(policy),
        rejected: blank(policy),
      }));
      row.summary.add(cell);
      cell.addTo(t.clearTally(tally));
      addToLine(row.admitted, range.stepAt(cell.second), tally[t.ADMITTED]!);
      addToLine(row.rejected, range.stepAt(cell.second), t.rejectedOf(tally));
    });
    const items: PoliciesUsage['items'] = [];
    await visitAll(rows, ([policy, { summary, ...sparklines }]) =>
      items.push({ policy, ...figuresOf(summary.tally), sparklines }),
    );
    items.sort((a, b) => b.admitted + b.rejected - a.admitted - a.rejected);
    return { ...range.stepped, items, nextCursor: null };
  }

  private async sumOf(
    policies: string[],
    range: TimeRange,
  ): Promise<{ series: Series; total: t.Tally }> {
    const series = new Series(range);
    const summaries = new Map<string, Summary>();
    await this.reader.totals(
      policies,
      range.byStep(),
      (cell, policy) => {
        getOrAdd(summaries, policy, newSummary).add(cell);
        series.add(cell);
      },
      true,
    );
    const total = t.newNotedTally();
    await visitAll(summaries.values(), ({ tally }) => t.addTally(total, tally));
    return { series, total };
  }

  private async usageOf(
    policy: string,
    range: TimeRange,
    series: Series,
    total: t.Tally,
  ): Promise<Usage> {
    const blank = await this.reader.blankLines([policy], range);
    return {
      ...range.stepped,
      totals: figuresOf(total),
      series: series.points([blank(policy)]),
      causes: series.causes(),
      folded: await this.reader.folded([policy], range.whole()),
    };
  }
}
