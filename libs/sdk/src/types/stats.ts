import type { RejectionReason } from './decision';

export type LimiterStatus = 'standalone' | 'connected' | 'disconnected' | 'unauthorised';

export interface Histogram {
  /** Upper bounds, inclusive. */
  readonly boundsMs: readonly number[];
  /** Not cumulative. It has one entry more than `boundsMs`, for the rest. */
  readonly counts: readonly number[];
}

/** One priority's part of a policy's `waited`, `waits`, `waitedMs`, `waiting` and `unreleased`. */
export interface PriorityStats {
  readonly waited: number;
  readonly waits: Histogram;
  readonly waitedMs: number;
  readonly waiting: number;
  readonly running: number;
}

/** Counts since the limiter was created, except the last three, which are current. */
export interface PolicyStats {
  readonly policy: string;
  /** Calls let through: at once, after a wait, in shadow mode or in an outage. */
  readonly admitted: number;
  readonly admittedTokens: number;
  readonly rejected: Readonly<Record<RejectionReason, number>>;
  readonly rejectedTokens: number;
  /** Of the admitted: those that waited for tokens, their waits, and the sum of those. */
  readonly waited: number;
  readonly waits: Histogram;
  readonly waitedMs: number;
  /** Of the admitted: those that an enforcing policy would have rejected or delayed. */
  readonly shadowRejected: number;
  /** Decisions that waited for the server, and those made in an outage. */
  readonly remoteDecisions: number;
  readonly outageDecisions: number;
  readonly recalls: number;
  readonly roundTrips: Histogram;
  /** Buckets forgotten before they were full, to stay within `maxKeys`. */
  readonly evictedKeys: number;
  readonly byPriority: Readonly<Record<'high' | 'normal' | 'low', PriorityStats>>;

  readonly keys: number;
  readonly waiting: number;
  /** Admissions under `maxConcurrent` that are not yet released. */
  readonly unreleased: number;
}

export interface LimiterStats {
  readonly service: string;
  readonly status: LimiterStatus;
  /** Rows of usage (one key, one second) that wait to be sent. */
  readonly bufferedRows: number;
  /** The declared policies and their parents. */
  readonly policies: readonly PolicyStats[];
}
