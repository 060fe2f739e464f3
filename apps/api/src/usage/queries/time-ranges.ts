import { Injectable } from '@nestjs/common';
import type { RangeQuery } from '@spillway/contracts';
import {
  BY_SECOND,
  HOUR,
  keptFor,
  keptFrom,
  MINUTE,
  roundDown,
  SUMMED_STEPS,
} from '../storage/layout';
import { PagesStore } from '../storage/pages.store';
import { UsageSettings } from '../usage-settings';
import { resolutionFor, intervalOf, stepFor, TimeRange, type RangeBounds } from './time-range';

/** A window that slides starts on a step of such a chart, so that its bars hold still. */
const CHART_POINTS = 120;
/** A range that starts this near the end of a detail's life is read from coarser blocks. */
const MARGIN_SECONDS = HOUR / 2;

/**
 * Turns the range that a caller asks for into one that what is stored can answer. Its bounds never
 * depend on `points`, so all the panels of a page count the same span.
 */
@Injectable()
export class TimeRanges {
  constructor(
    private readonly store: PagesStore,
    private readonly settings: UsageSettings,
  ) {}

  async of(query: RangeQuery, points?: number): Promise<TimeRange> {
    return rangeOf(query, points, this.historyFrom(), await this.secondsFrom());
  }

  /** For a replay: as much of the range as is still kept second by second. */
  async ofDemand(query: RangeQuery, points?: number): Promise<TimeRange> {
    const secondsFrom = await this.secondsFrom();
    return rangeOf(query, points, secondsFrom, secondsFrom);
  }

  /** From one second until another, or now. It is widened only where seconds are no longer kept. */
  async between(fromSecond: number, toSecond?: number): Promise<TimeRange> {
    const now = Date.now() / 1000;
    const start = Math.min(Math.max(fromSecond, this.historyFrom()), now);
    const step = finestKeptAt(start, now, await this.secondsFrom());
    const to = toSecond ?? Math.floor(now) + 1;
    return new TimeRange({ from: roundDown(start, step), to, live: toSecond === undefined }, step);
  }

  private historyFrom(): number {
    return keptFrom(this.settings.retentionDays);
  }

  private async secondsFrom(): Promise<number> {
    const { secondsFromMinute } = await this.store.state();
    const byAge = roundDown(Date.now() / 1000 - keptFor(BY_SECOND) + MARGIN_SECONDS, MINUTE);
    return Math.max(secondsFromMinute * MINUTE, byAge, this.historyFrom());
  }
}

function finestKeptAt(second: number, now: number, secondsFrom: number): number {
  if (second >= secondsFrom) return BY_SECOND;
  return SUMMED_STEPS.find((step) => now - second + MARGIN_SECONDS < keptFor(step))!;
}

function rangeOf(
  query: RangeQuery,
  points: number | undefined,
  earliest: number,
  secondsFrom: number,
): TimeRange {
  const nowMs = Date.now();
  const now = nowMs / 1000;
  const asked = intervalOf(query, nowMs);
  const kept = asked.from < earliest ? earliest : undefined;
  const [from, to] = [Math.max(asked.from, earliest), Math.min(asked.to, now)];
  if (from >= to) {
    const at = Math.floor(kept === undefined ? asked.from : asked.to);
    return new TimeRange({ from: at, to: at, live: false, keptFrom: kept }, BY_SECOND);
  }

  const seconds = Math.round(to - from);
  const finestKept = finestKeptAt(from, now, secondsFrom);
  const resolution = Math.max(finestKept, resolutionFor(seconds));
  const slides = query.from === undefined && query.to === undefined;
  const unit = slides
    ? Math.max(resolution, stepFor(seconds, finestKept, CHART_POINTS))
    : resolution;
  const end = Math.ceil(to / resolution) * resolution;
  const live = end >= now - 1;
  const bounds: RangeBounds = {
    from: Math.max(roundDown(from, unit), earliest),
    to: live ? Math.floor(now) + 1 : end,
    live,
    keptFrom: kept,
  };
  return new TimeRange(bounds, stepFor(seconds, finestKept, points));
}
