import {
  balance,
  carryOf,
  changeLimit,
  fill,
  newBucket,
  sameLimit,
  settle,
  type Limit,
} from '@spillway/bucket';
import type { RecentDemand } from './demand';
import type { AskInFlight } from './ask-in-flight';
import type { FloodDetector } from './flood';
import type { Lease } from './lease';
import { PendingAdjustments } from './pending-adjustments';
import type { Callers } from './pending-call';
import type { PolicyLeases } from './policy-leases';
import type { TrafficShare } from './traffic-share';

/**
 * Where a key is in its talk with the ledger. It has one ask out at a time, which keeps its figures in order.
 *
 *   idle ─ has a report ─▶ queued ─ a caller waits ─▶ urgent
 *     ▲                      └───────▶ asking ◀────────┘
 *     └──────── answered ─────────────┘    └─ the ledger failed ─▶ parked ─ answered ─▶ idle
 *
 * A key that its policy has forgotten is `dropped`, and must not speak for that key any more.
 */
export type Phase = 'idle' | 'queued' | 'urgent' | 'asking' | 'parked' | 'dropped';

/** What one instance knows and holds of one key. Most keys never need the optional parts. */
export class KeyState {
  /** The embedder's own, so that it needs no second lookup. The tag may fall back to −1 between calls. */
  attachment: unknown = undefined;
  tag = -1;
  /** After a refusal: when the same call may pass; Infinity for never. */
  retryAtUs = 0;

  phase: Phase = 'idle';
  /** The latest ask, until it is answered, and whether there has been cause for another since. */
  exchange: AskInFlight | undefined = undefined;
  askAgain = false;

  /** A copy of the whole bucket. Others only take from it, so it errs high. */
  readonly known: number[];
  /** When the ask that last brought that copy was sent, and how long its answer took. */
  heardAtUs = -Infinity;
  roundTripUs = 0;
  /** Tokens in the bucket that the ledger said were not to be had. */
  withheld = 0;

  /** Of the allowance: tokens that are spent and not given again; of those, not acknowledged; not even sent. */
  drawn = 0;
  unacknowledgedDraws = 0;
  unreportedDraws = 0;
  /** The keeper has taken this key's allowance away. */
  isClosed = false;
  lastSpendUs = -Infinity;

  lease: Lease | undefined = undefined;
  demand: RecentDemand | undefined = undefined;
  callers: Callers | undefined = undefined;
  shortage: FloodDetector | undefined = undefined;
  share: TrafficShare | undefined = undefined;
  adjustments: PendingAdjustments | undefined = undefined;

  constructor(
    readonly policy: PolicyLeases,
    readonly key: string,
    public limit: Limit,
    public plan: string | undefined,
    nowUs: number,
  ) {
    this.known = newBucket(limit, nowUs);
  }

  /** Spending, from the allowance and the lease, that no ask has carried yet. */
  get unreported(): number {
    return this.unreportedDraws + (this.lease?.unreported ?? 0);
  }

  /** Whether forgetting this key would lose tokens or a caller. */
  get isBusy(): boolean {
    return (
      this.exchange !== undefined ||
      this.unreported > 0 ||
      (this.lease?.tokens ?? 0) > 0 ||
      (this.callers?.count ?? 0) > 0
    );
  }

  /** Tokens in the whole bucket, as last known. */
  remaining(nowUs: number): number {
    return Math.max(0, balance(this.known, 0, this.limit, nowUs));
  }

  /** A quota's next reset, in epoch µs. After a move of its zone or anchor, that may be later than the calendar's. */
  windowEndsUs(nowUs: number): number {
    if (this.limit.resets === null) return Infinity;
    settle(this.known, 0, this.limit, nowUs);
    return carryOf(this.known, 0);
  }

  /** Call this before deciding whenever the key's limit or the caller's plan may have changed. */
  follow(limit: Limit, plan: string | undefined, nowUs: number): void {
    this.plan = plan;
    if (!sameLimit(this.limit, limit)) {
      changeLimit(this.known, 0, this.limit, limit, nowUs);
      this.distrust();
    }
    this.limit = limit;
  }

  /** An operator has refilled the bucket. */
  refilled(nowUs: number): void {
    fill(this.known, 0, this.limit, nowUs);
    this.adjustments = undefined;
    this.doubtBalance();
  }

  /** Stops using a lease and a balance that date from another limit. The next ask returns the tokens. */
  distrust(): void {
    this.lease?.end();
    this.doubtBalance();
  }

  /** The copy of the bucket is no longer reason enough to refuse a call. */
  doubtBalance(): void {
    this.heardAtUs = -Infinity;
    this.withheld = 0;
    this.shortage = undefined;
  }

  adjustmentsAt(nowUs: number): PendingAdjustments {
    if (!this.adjustments || this.adjustments.isVoid(this.limit, nowUs)) {
      this.adjustments = new PendingAdjustments(this.windowEndsUs(nowUs));
    }
    return this.adjustments;
  }
}
