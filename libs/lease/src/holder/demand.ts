import { accrualTimeUs, accruedIn, type Limit } from '@spillway/bucket';
import { SAFETY } from '../safety';
import { TUNING } from '../tuning';

/** The lease that recent calls would have used. */
export interface LeaseEstimate {
  /** 0 if no lease that may be had would cover a usual call. */
  readonly tokens: number;
  readonly usualCost: number;
}

/** The calls on one key that its allowance did not cover, from which its lease is sized. */
export class RecentDemand {
  /** A caller that cannot wait found nothing in hand. */
  isPrefetching = false;
  /** Since the last estimate. */
  private calls = 0;
  private tokens = 0;
  private sinceUs = -Infinity;
  /** The usual gap between calls. It is negative until there is one. */
  private meanGapUs = -1;
  /** The most expensive recent cost. */
  private largestCost = 0;
  private lastSize = 0;

  constructor(public lastCallUs: number) {}

  get leaseLifetimeUs(): number {
    const lifetimeUs = Math.ceil(TUNING.leaseLifetimeInGaps * this.meanGapUs);
    return Math.min(SAFETY.longestLeaseUs, Math.max(TUNING.shortestLeaseUs, lifetimeUs));
  }

  noteCall(cost: number, nowUs: number): void {
    this.calls++;
    this.note(cost, nowUs);
  }

  notePrefetch(cost: number, nowUs: number): void {
    this.isPrefetching = true;
    this.note(cost, nowUs);
  }

  forgetCall(cost: number): void {
    if (this.calls === 0) return;
    this.calls--;
    this.tokens = Math.max(0, this.tokens - cost);
  }

  /** Ends the period since the last estimate. Undefined if its calls earn no lease. */
  estimate(limit: Limit, instances: number, nowUs: number): LeaseEstimate | undefined {
    const { calls, tokens, isPrefetching } = this;
    if (calls === 0 && !isPrefetching) return undefined;
    const largestCost = Math.max(1, Math.ceil(this.largestCost));
    const isFirst = this.sinceUs === -Infinity;
    const spanUs = isFirst ? 0 : nowUs - this.sinceUs;
    this.calls = this.tokens = 0;
    this.isPrefetching = false;
    this.largestCost *= TUNING.costDecay;
    this.sinceUs = nowUs;
    // One call says nothing of the next, and most new keys never make a second.
    if (isFirst && calls === 1) return undefined;

    const gapUs = spanUs / Math.max(1, calls);
    if (this.meanGapUs < 0) this.meanGapUs = gapUs;
    else this.meanGapUs += TUNING.gapSmoothing * (gapUs - this.meanGapUs);
    if (this.meanGapUs > SAFETY.longestLeaseUs / 2) return undefined;

    const over = (horizonUs: number): number =>
      Math.ceil(tokens * Math.min(TUNING.leaseGrowth, horizonUs / Math.max(1, spanUs)));
    const smallLease = Math.floor(limit.capacity / (TUNING.smallLeaseParts * instances));
    const useful = Math.max(
      2 * largestCost,
      // Inside the limit, all instances' leases then add up to half the capacity at most.
      over(Math.min(TUNING.leaseCoversUs, accrualTimeUs(limit, limit.capacity) / 2)),
      Math.min(over(TUNING.smallLeaseCoversUs), smallLease),
      Math.floor(this.lastSize * TUNING.leaseShrink),
    );
    const size = (this.lastSize = Math.min(useful, largestLease(limit)));
    const usualCost = calls === 0 ? largestCost : Math.min(largestCost, Math.ceil(tokens / calls));
    return { tokens: size < usualCost ? 0 : size, usualCost };
  }

  private note(cost: number, nowUs: number): void {
    this.tokens += cost;
    if (cost > this.largestCost) this.largestCost = cost;
    this.lastCallUs = nowUs;
  }
}

function largestLease(limit: Limit): number {
  const affordable = Math.max(
    Math.floor(limit.capacity / TUNING.largestLeaseParts),
    accruedIn(limit, TUNING.largestLeaseRefillUs),
    limit.tokens > 0 ? 2 : 0,
  );
  return Math.min(affordable, Math.floor(limit.capacity / 2));
}
