import type { Cells, Overflow } from '@spillway/bucket';
import type { AskReason, TrafficClass, Turns } from '@spillway/contracts';
import type { Terms } from '../rules/policy-limits';

/** Whether a bucket has the tokens. `unknown`: only the ledger can say. */
export type Availability = 'enough' | 'short' | 'unknown';

/** What the caller would do about a shortage: give up, wait, or reserve. */
export type Intent = 'take' | 'wait' | 'reserve';

/** One key's bucket. A source has one such object, which stands for the key that it last found. */
export interface Bucket {
  /** The limit that applies now. */
  readonly terms: Terms;
  /** The whole bucket as last known, from index `at`. Only to read or settle. */
  readonly cells: Cells;
  readonly at: number;
  /** What a lowered limit has hidden of the key's spending, where this process knows. */
  readonly overflow: Overflow | undefined;
  /** Kept for the meter, so that counting a call needs no second lookup. */
  readonly usageTag: number;
  keepUsageTag(tag: number): void;

  /** Charges `cost` if that is `enough`. If it is `short`, the call counts as refused. It settles `cells`. */
  tryTake(cost: number, nowUs: number): Availability;
  /** Charges nothing. */
  peek(tokens: number, intent: Intent, nowUs: number): Availability;
  /** After `short`: when the tokens will be there; Infinity for never. */
  readyAtUs(tokens: number): number;
  /** The last `peek` or `spend` was answered by `onOutage`, not by the bucket. */
  readonly inOutage: boolean;
  /** Charges what `peek` has just allowed, or what a reservation takes ahead of the refill. */
  spend(cost: number, nowUs: number): void;
  /** Charges `tokens` more, even into debt, or refunds them if negative. `trafficClass` says whose share that is. */
  adjust(tokens: number, nowUs: number, trafficClass?: TrafficClass): void;

  /** A call was refused for what `peek` said. */
  noteRefusal?(cost: number, nowUs: number): void;
  /** A call that cannot wait met `unknown`: have the answer ready for the next. */
  prefetch?(cost: number, nowUs: number): void;
}

/** Where one policy's tokens come from. */
export interface TokenSource {
  /** How many keys it remembers. */
  readonly size: number;
  /** Unset where the answer is never `unknown`. */
  readonly ledger?: RemoteLedger;

  /** Good until this source is next used. */
  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket;
  /** The same for a key that is known and up to date. It calls nothing rare, so V8 can inline it. */
  find?(key: string, plan: string | undefined, nowUs: number): Bucket | undefined;
}

/** What a call wants of one bucket. */
export interface Want {
  readonly source: TokenSource;
  readonly key: string;
  readonly plan: string | undefined;
  readonly cost: number;
}

export interface AskOptions {
  /** The call is first in its queue. If refused, it gets a place in the fleet's. */
  readonly willWait?: boolean;
  /** Unset for a normal priority and no tenant. */
  readonly trafficClass?: TrafficClass | undefined;
  /** Has the last word, once all tokens are in hand. */
  readonly confirm?: (() => boolean) | undefined;
  /** Reserve: charge now if the refill covers the cost within this time. For a single bucket. */
  readonly horizonUs?: number;
}

export type LedgerAnswer<Wanted extends Want> = {
  /** Unset if the answer needed no round trip after all. */
  readonly askedBecause: AskReason | undefined;
  /** The want of which that is true. */
  readonly askedAbout: Wanted | undefined;
  readonly inOutage: boolean;
} & (
  | { readonly kind: 'charged'; readonly startsAtUs: number }
  | {
      readonly kind: 'short';
      readonly of: Wanted;
      readonly readyAtUs: number;
      readonly turns: Turns | undefined;
    }
  | { readonly kind: 'withdrawn' }
);

/** The fleet's buckets, which take time to reach. */
export interface RemoteLedger {
  /** A call that waits must ask again this often, to keep its place in the fleet's queue. */
  readonly askAgainUs: number;
  /** Charges all buckets or none. They may be of any policy whose source has a ledger. */
  ask<Wanted extends Want>(
    wants: readonly Wanted[],
    options: AskOptions,
    done: (answer: LedgerAnswer<Wanted>, nowUs: number) => void,
    nowUs: number,
  ): void;
  /** No call here waits for the key any more. */
  stopWaiting(key: string, nowUs: number): void;
}
