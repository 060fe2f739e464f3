/** A number and a unit, such as "500ms", "10s", "5m", "1h" or "30d". */
export type Duration = string;

/** A plan's or an override's limit. What is left out comes from the policy. */
export interface PlanLimit {
  capacity?: number | undefined;
  refill?: number | undefined;
  per?: Duration | undefined;
}

/** A policy as code declares it. Once the server has a policy of that name, its version wins. */
export interface PolicyDeclaration {
  /** The burst, in whole tokens. 0 blocks. */
  capacity: number;
  /** Whole tokens that accrue, continuously, each `per`. 0 never refills. */
  refill?: number | undefined;
  /** @default "1s" */
  per?: Duration | undefined;
  /** In place of `refill`: a quota that becomes full as each of these begins. Weeks begin on Monday. */
  resets?: 'minute' | 'hour' | 'day' | 'week' | 'month' | undefined;
  /**
   * The calendar of `resets`, such as "Europe/Berlin".
   * @default "UTC"
   */
  timeZone?: string | undefined;
  /** For people: what a key is. */
  keyedBy?: string | undefined;
  /** For people: which resource this guards. */
  protects?: string | undefined;
  /** One bucket per key across all instances, or one in each process. @default "fleet" */
  scope?: 'fleet' | 'instance' | undefined;
  /** "shadow" admits every call and records what it would have done. @default "enforce" */
  mode?: 'enforce' | 'shadow' | 'off' | undefined;
  /** @default "reject" */
  whenEmpty?: 'reject' | 'wait' | undefined;
  /** @default "1s" */
  maxWait?: Duration | undefined;
  /** Most calls that wait, per key and process. @default 100 */
  maxQueue?: number | undefined;
  /** What `fleet` scope does while the server is out of reach. @default "share" */
  onOutage?: 'share' | 'allow' | 'deny' | undefined;
  /** Named weights, which a call gives as its `cost`. */
  costs?: Record<string, number> | undefined;
  /** Named limits, which a call gives as its `plan`. */
  plans?: Record<string, PlanLimit> | undefined;
  /** A bucket that every call also charges, all or nothing. */
  parent?: { policy: string; key: string } | undefined;
  /** Most unreleased admissions per key. */
  maxConcurrent?: number | undefined;
  /** Whether `maxConcurrent` counts across all instances, or in each. @default as `scope` */
  concurrencyScope?: 'fleet' | 'instance' | undefined;
  /** Keys are credentials: hash them before they leave the process. */
  secretKeys?: boolean | undefined;
  /** Keys are customers' ids, so the plan that the server has for a customer applies. */
  perCustomer?: boolean | undefined;
}

/** A limit for one key, or for every key with a prefix. */
export interface Override extends PlanLimit {
  key: string;
  /** @default "exact" */
  match?: 'exact' | 'prefix' | undefined;
  /** In place of a limit of its own. */
  plan?: string | undefined;
  /** An ISO 8601 time. Until then it lies above the permanent override of the same key. */
  expiresAt?: string | undefined;
}
