import {
  DEFAULT_WINDOW,
  durationMs,
  type CoveredRange,
  type RangeQuery,
  type SteppedRange,
} from '@spillway/contracts';
import { Problem } from '../../platform';
import { DATING_TOLERANCE_SECONDS } from '../intake/report-time';
import type { BlockRange } from '../storage/history';
import {
  BY_SECOND,
  DAY,
  endMinuteOf,
  HOUR,
  MINUTE,
  minuteOf,
  SUMMED_STEPS,
  type BlockSpan,
} from '../storage/layout';

/** Steps of a series, in seconds. Of any step and any stored one, one divides the other. */
const SERIES_STEPS = [
  1,
  2,
  5,
  10,
  15,
  30,
  MINUTE,
  120,
  300,
  600,
  1200,
  1800,
  HOUR,
  2 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
];

/** In seconds since 1970. */
export interface Interval {
  from: number;
  to: number;
}

export function toIso(second: number): string {
  return new Date(second * 1000).toISOString();
}

export function intervalOf({ window, from, to }: RangeQuery, nowMs: number): Interval {
  if (window !== undefined && from !== undefined && to !== undefined) {
    throw Problem.invalidField('window', 'cannot be given together with both "from" and "to"');
  }
  const windowMs = durationMs(window ?? DEFAULT_WINDOW);
  const toMs = to ?? (from !== undefined && window !== undefined ? from + windowMs : nowMs);
  const fromMs = from ?? toMs - windowMs;
  if (fromMs >= toMs)
    throw Problem.invalidField('from', `must be before ${to === undefined ? 'now' : '"to"'}`);
  return { from: fromMs / 1000, to: toMs / 1000 };
}

/** Long ranges begin on coarser boundaries, so that few blocks cover them. */
export function resolutionFor(seconds: number): number {
  if (seconds < 10 * MINUTE) return 1;
  if (seconds <= 6 * HOUR) return MINUTE;
  return seconds <= 3 * DAY ? 10 * MINUTE : HOUR;
}

/** Bounds the blocks that a series reads, however many points are wanted. */
function finestStepFor(seconds: number): number {
  if (seconds <= HOUR) return 1;
  return seconds <= 12 * HOUR ? MINUTE : 10 * MINUTE;
}

/** The step of a series of about so many points. */
export function stepFor(seconds: number, finestKept: number, points = Infinity): number {
  const least = Math.max(finestKept, finestStepFor(seconds), seconds / points);
  return SERIES_STEPS.find((step) => step >= least) ?? DAY;
}

export interface RangeBounds extends Interval {
  /** It ends now, and takes in reports that were dated a little ahead. */
  live: boolean;
  /** Set if the range that was asked for began before this, the first second that is kept. */
  keptFrom?: number;
}

/** A span of whole seconds that stored blocks can answer exactly, cut into steps from its start. */
export class TimeRange {
  readonly from: number;
  readonly to: number;
  readonly live: boolean;
  readonly steps: number;
  private readonly keptFrom: number | undefined;

  constructor(
    bounds: RangeBounds,
    readonly step: number,
  ) {
    ({ from: this.from, to: this.to, live: this.live, keptFrom: this.keptFrom } = bounds);
    this.steps = Math.ceil((this.to - this.from) / step);
  }

  get shortened(): boolean {
    return this.keptFrom !== undefined;
  }

  get covered(): CoveredRange {
    const keptFrom = this.keptFrom === undefined ? undefined : toIso(this.keptFrom);
    return { from: toIso(this.from), to: toIso(this.to), keptFrom };
  }

  get stepped(): SteppedRange {
    return { ...this.covered, stepMs: this.step * 1000 };
  }

  stepAt(second: number): number {
    return Math.max(0, Math.min(Math.floor((second - this.from) / this.step), this.steps - 1));
  }

  startOf(step: number): number {
    return Math.min(this.from + step * this.step, this.to);
  }

  /** The fewest blocks that sum the range. */
  whole(): BlockRange {
    return this.cover(BY_SECOND, () => true);
  }

  /** Blocks whose cells each lie within one step. */
  byStep(): BlockRange {
    const cover = this.cover(BY_SECOND, (start, length) => this.isInOneStep(start, length));
    return { ...cover, slots: this.slots };
  }

  /** The same, but in whole minutes at least, even where they reach outside the range. */
  byStepOrMinute(): BlockRange {
    const { spans } = this.cover(MINUTE, (start, length) => this.isInOneStep(start, length));
    return { spans, fromSecond: 0, toSecond: Infinity, slots: this.slots };
  }

  bySecond(): BlockRange {
    return this.cover(BY_SECOND, () => false);
  }

  private get slots(): BlockRange['slots'] {
    return { from: this.from, seconds: this.step };
  }

  private isInOneStep(start: number, length: number): boolean {
    return length <= this.step && this.stepAt(start) === this.stepAt(start + length - 1);
  }

  private cover(finest: number, maySum: (start: number, length: number) => boolean): BlockRange {
    const toSecond = this.live ? this.to + DATING_TOLERANCE_SECONDS + 1 : this.to;
    const spans: BlockSpan[] = [];
    for (
      let minute = minuteOf(this.from);
      this.steps > 0 && minute * MINUTE < toSecond;
      minute = endMinuteOf(spans.at(-1)!)
    ) {
      const start = minute * MINUTE;
      const fits = (step: number): boolean =>
        start >= this.from &&
        start % step === 0 &&
        (this.live || start + step <= toSecond) &&
        maySum(start, step);
      spans.push({ minute, step: SUMMED_STEPS.findLast(fits) ?? finest });
    }
    return { spans, fromSecond: this.from, toSecond: this.live ? Infinity : toSecond };
  }
}
