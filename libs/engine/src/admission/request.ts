import type { TrafficClass } from '@spillway/contracts';
import type { LivePolicy } from '../policies/live-policy';

export interface ChargeOptions {
  /** Tokens, rounded up, or the name of one of the policy's `costs`. Unset, it is 1. */
  readonly cost?: number | string | undefined;
  readonly plan?: string | undefined;
  /** By policy name: the key to charge in each parent, in place of `parent.key`. */
  readonly parentKeys?: Readonly<Record<string, string>> | undefined;
}

/** One limit that a caller names. */
export interface LimitRequest {
  readonly policy: LivePolicy;
  readonly key: string;
  readonly options: ChargeOptions | undefined;
}

/** What holds for a call as a whole, however many limits it names. */
export interface CallOptions extends TrafficClass {
  /** Milliseconds or a duration. It can only shorten a policy's. */
  readonly maxWait?: number | string | undefined;
  /** Its slots are released by their receipt, from any process, or else end after this long. 0 takes none. */
  readonly holdMs?: number | undefined;
  /** Makes the call a reservation, whose tokens may lie this far ahead. */
  readonly horizonUs?: number | undefined;
  /** An operator gives the keys, as the console shows them, so a hash is not hashed again. */
  readonly storedKeys?: boolean | undefined;
}
