import { Injectable } from '@nestjs/common';
import type { RangeQuery, SourceFigures, UsageFigures, UsageSources } from '@spillway/contracts';
import { visitAll } from '../../platform';
import { firstInOrder } from '../first-in-order';
import { getOrAdd } from '../maps';
import { OTHER_KEY, SOURCES } from '../storage/layout';
import { newSummary, type Summary } from '../storage/summary';
import * as t from '../storage/tally';
import { countOnce } from './count-once';
import { figuresOf, leaseFiguresOf } from './figures';
import { priorityFiguresOf } from './priority-figures';
import type { TimeRange } from './time-range';
import { TimeRanges } from './time-ranges';
import { UsageReader } from './usage-reader';

const MAX_INSTANCES_LISTED = 1000;
const FOLDED_SOURCE = JSON.stringify(['other', '']);

/** How one instance reached its decisions on one policy. */
export interface LinkCounts {
  instanceId: string;
  policy: string;
  decisions: number;
  remoteDecisions: number;
  outageDecisions: number;
  recalls: number;
  /** By `ROUND_TRIP_BOUNDS_MS`. */
  roundTrips: number[];
}

/** Usage by the service and the instance that reported it. */
@Injectable()
export class UsageSourcesService {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
  ) {}

  ofPolicy(policy: string, query: RangeQuery): Promise<UsageSources> {
    return this.split([policy], query, figuresOf);
  }

  /** A call counts once here, but is a decision of each of its limits. */
  ofPolicies(policies: string[], query: RangeQuery): Promise<UsageSources> {
    const counted = new Set(policies);
    return this.split(policies, query, (tally) => figuresOf(countOnce(tally, counted)));
  }

  private async split(
    policies: string[],
    query: RangeQuery,
    callFiguresOf: (tally: t.Tally) => UsageFigures,
  ): Promise<UsageSources> {
    const range = await this.ranges.of(query);
    const byInstance = await this.byInstance(policies, range);
    // Exhausted time is left out: two instances' seconds overlap, so they do not add up.
    const sourceFiguresOf = (tally: t.Tally): SourceFigures => {
      const { exhaustedSeconds, exhaustedMinutes, ...figures } = callFiguresOf(tally);
      return { ...figures, ...leaseFiguresOf(tally) };
    };
    const total = t.newNotedTally();
    const byService = new Map<string, { tally: t.Tally; instances: number }>();
    await visitAll(byInstance.values(), (summary) => {
      const service = getOrAdd(byService, sourceOf(summary).service, () => ({
        tally: t.newNotedTally(),
        instances: 0,
      }));
      service.instances++;
      t.addTally(service.tally, summary.tally);
      t.addTally(total, summary.tally);
    });

    const busiestFirst = (
      [, a]: [string, { tally: t.Tally }],
      [, b]: [string, { tally: t.Tally }],
    ): number => t.callsOf(b.tally) - t.callsOf(a.tally);
    const reply: UsageSources = {
      ...range.covered,
      totals: sourceFiguresOf(total),
      priorities: priorityFiguresOf(total, Math.min(range.to, Date.now() / 1000) - range.from),
      services: [],
      instances: [],
    };
    await visitAll(
      await firstInOrder(byService, MAX_INSTANCES_LISTED, busiestFirst),
      ([service, { tally, instances }]) =>
        reply.services.push({ service, instances, ...sourceFiguresOf(tally) }),
    );
    byInstance.delete(OTHER_KEY);
    await visitAll(
      await firstInOrder(byInstance, MAX_INSTANCES_LISTED, busiestFirst),
      ([instanceId, summary]) =>
        reply.instances.push({
          instanceId,
          ...sourceOf(summary),
          ...sourceFiguresOf(summary.tally),
        }),
    );
    return reply;
  }

  async linkCounts(windowMs: number, instanceIds?: string[]): Promise<LinkCounts[]> {
    const range = await this.ranges.of({ from: Date.now() - windowMs });
    const summaries = await this.reader.summaries({ sheet: SOURCES, keys: instanceIds }, range);
    const counts: LinkCounts[] = [];
    await visitAll(summaries, ({ policy, key, value: { tally } }) =>
      counts.push({
        instanceId: key,
        policy,
        decisions: t.decisionsOf(tally),
        remoteDecisions: tally[t.REMOTE_DECISIONS]!,
        outageDecisions: tally[t.OUTAGE_DECISIONS]!,
        recalls: tally[t.RECALLS]!,
        roundTrips: t.roundTripsOf(tally),
      }),
    );
    return counts;
  }

  async byInstance(policies: string[], range: TimeRange): Promise<Map<string, Summary>> {
    const summaries = new Map<string, Summary>();
    await this.reader.cells({ sheet: SOURCES, policies }, range.whole(), (cell, _, id) =>
      getOrAdd(summaries, id, newSummary).add(cell),
    );
    return summaries;
  }
}

function sourceOf({ label }: Summary): { service: string; host: string } {
  const [service, host] = JSON.parse(label || FOLDED_SOURCE) as [string, string];
  return { service, host };
}
