import { accrualTimeUs, type Limit } from '@spillway/bucket';
import { TUNING } from '../tuning';

/**
 * A key's calls since it ran short. In a flood, new tokens are fetched in the background and go
 * to a later call, instead of some call waiting on the network for each of them.
 */
export class FloodDetector {
  /** The last call at which the bucket, as known, could not have had the tokens. */
  knownEmptyAtUs = -Infinity;
  private firstUs: number;
  private lastCallUs: number;
  private lastShortUs: number;
  private moments = 1;
  private momentTokens = 0;
  private timesShort = 0;
  private readonly longestMeanGapUs: number;

  constructor(limit: Limit, nowUs: number) {
    const gapUs = accrualTimeUs(limit, limit.capacity) / TUNING.floodGapsPerRefill;
    this.longestMeanGapUs = Math.min(TUNING.floodMeanGapUs, gapUs);
    this.firstUs = this.lastCallUs = this.lastShortUs = nowUs;
  }

  /** What the calls of this moment have cost so far. */
  burstTokens(nowUs: number): number {
    return nowUs - this.lastCallUs < TUNING.floodMomentUs ? this.momentTokens : 0;
  }

  noteCall(cost: number, nowUs: number): void {
    this.momentTokens = this.burstTokens(nowUs) + cost;
    if (nowUs - this.lastCallUs < TUNING.floodMomentUs) return;
    if (nowUs - this.lastCallUs >= TUNING.floodPauseUs) {
      this.firstUs = nowUs;
      this.moments = this.timesShort = 0;
    }
    this.lastCallUs = nowUs;
    this.moments++;
  }

  /** A call was refused, or had to ask for a nearly empty bucket that others are draining. */
  noteShort(nowUs: number): void {
    this.lastShortUs = nowUs;
    this.timesShort++;
  }

  isOver(nowUs: number): boolean {
    return nowUs - this.lastShortUs >= TUNING.shortageLifetimeUs;
  }

  isFlood(nowUs: number): boolean {
    const spanUs = this.lastCallUs - this.firstUs;
    return (
      nowUs - this.lastCallUs < TUNING.floodPauseUs &&
      spanUs >= TUNING.floodPauseUs &&
      spanUs <= this.moments * this.longestMeanGapUs &&
      this.timesShort >= TUNING.floodTimesShort
    );
  }
}

/** How long due tokens gather in the ledger during a flood, so that one ask fetches several. */
export function floodPaceUs(limit: Limit, cost: number): number {
  return Math.min(TUNING.floodPauseUs / 2, accrualTimeUs(limit, limit.capacity - cost) / 40);
}

/** How long due tokens may stay in the ledger during a flood, with no risk that the bucket spills. */
export function floodGraceUs(limit: Limit, cost: number): number {
  return Math.min(TUNING.floodPauseUs, accrualTimeUs(limit, limit.capacity - cost) / 2);
}
