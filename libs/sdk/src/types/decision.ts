export type RejectionReason =
  | 'exhausted'
  | 'too-costly'
  | 'blocked'
  | 'queue-full'
  | 'deadline'
  | 'concurrency'
  | 'outage'
  | 'paused';

export type Reason = 'ok' | RejectionReason;

/** The times that rate-limit headers state. Each is `null` for a limit that never refills. */
export interface BucketTiming {
  /** How long an empty bucket takes to fill; for a quota, the length of its window. */
  readonly windowMs: number | null;
  /** Until the bucket is full again. */
  readonly fullMs: number | null;
  /** Until it has a token: 0 while `remaining` is above 0. */
  readonly nextTokenMs: number | null;
  /** False in `shadow` and `off` mode, when clients should not be told of the limit. */
  readonly enforced: boolean;
}

export interface Decision extends Disposable {
  readonly allowed: boolean;
  readonly reason: Reason;
  /** The limit that refused. When allowed: the one asked, or of several, the one with least left. */
  readonly policy: string;
  /** As the console shows it: hashed under `secretKeys`, shortened when overlong. */
  readonly key: string;
  /** The key's capacity. */
  readonly limit: number;
  /** Tokens in the whole bucket, as last known. */
  readonly remaining: number;
  /** 0 when allowed; `null` where waiting can never help. */
  readonly retryAfterMs: number | null;
  /** How long the call waited for tokens. */
  readonly waitedMs: number;

  /** Whether it still holds a `maxConcurrent` slot. */
  readonly held: boolean;
  /** Frees the call's `maxConcurrent` slots. Harmless on any decision, any number of times. */
  release(): void;
  /**
   * States an admitted call's real cost: the difference is refunded or becomes debt. After
   * a `takeAll` of several policies, `policy` must say which is meant.
   */
  settle(actualCost: number, policy?: string): void;
  /** Takes back an admission whose work will not be done: its tokens, its slots and its count. */
  cancel(): void;
  /** The timing of the bucket that this decision names, as the decision left it. */
  timing(): BucketTiming;
}

export interface Reservation extends Decision {
  /** How long after it was made the work may start; `null` when refused. */
  readonly delayMs: number | null;
  /** The same moment in milliseconds since the Unix epoch. */
  readonly startAt: number | null;
}
