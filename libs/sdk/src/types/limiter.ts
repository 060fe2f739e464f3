import type { Decision, Reservation } from './decision';
import type { Duration, Override, PolicyDeclaration } from './policy';
import type { LimiterStats, LimiterStatus } from './stats';

/** `console`, pino and winston all fit. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface LimiterOptions<Name extends string = string> {
  /** The name under which the console lists this process. */
  service?: string | undefined;
  /** The server. Without one, or with "", the limiter stands alone. @default SPILLWAY_URL */
  url?: string | undefined;
  /** @default SPILLWAY_TOKEN */
  token?: string | undefined;
  policies: Record<Name, PolicyDeclaration>;
  /** The longest that a call waits on the network; a number is milliseconds. @default 250 */
  timeout?: number | Duration | undefined;
  /** The longest that `ready` waits for the first sync. @default "3s" */
  readyTimeout?: number | Duration | undefined;
  /** Most buckets kept per policy. Past it, the fullest are forgotten. @default 1_000_000 */
  maxKeys?: number | undefined;
  /** Most rows of usage (one key, one second) kept for the server. @default 250_000 */
  maxBufferedRows?: number | undefined;
  /** Where to keep the server's policies, for a restart during an outage. */
  snapshotFile?: string | undefined;
  /** @default warnings and errors go to `console` */
  logger?: Logger | undefined;
  /** A monotonic clock in milliseconds, for tests and replays. */
  now?: (() => number) | undefined;
}

export interface ChargeOptions {
  /** Tokens, rounded up, or the name of one of the policy's `costs`. @default 1 */
  cost?: number | string | undefined;
  /** One of the policy's `plans`. Any other name means the policy's own limit. */
  plan?: string | undefined;
  /** By policy name: the key to charge in each parent, in place of `parent.key`. */
  parentKeys?: Readonly<Record<string, string>> | undefined;
}

export type Priority = 'high' | 'normal' | 'low';

/** How a call waits, under a policy with `whenEmpty: "wait"`. */
export interface WaitOptions {
  /** Among calls that wait for one bucket, a higher one goes first. @default "normal" */
  priority?: Priority | undefined;
  /** Within a priority, tenants that wait get equal shares of the tokens. */
  tenant?: string | undefined;
  /** Shortens the policy's for this call; a number is milliseconds, and 0 never waits. */
  maxWait?: number | Duration | undefined;
}

export interface TakeOptions extends ChargeOptions, WaitOptions {
  /** Ends a wait: the call rejects with the signal's reason and costs nothing. */
  signal?: AbortSignal | undefined;
}

export interface ReserveOptions extends Omit<TakeOptions, keyof WaitOptions> {
  /** The latest start that is of use; a number is milliseconds. @default the policy's `maxWait` */
  horizon?: number | Duration | undefined;
}

export interface TakeRequest<Name extends string = string> extends ChargeOptions {
  policy: Name;
  key: string;
}

export interface Limiter<Name extends string = string> extends AsyncDisposable {
  readonly status: LimiterStatus;

  /** Resolves when the first sync is done or `readyTimeout` has passed. It never rejects. */
  ready(): Promise<void>;

  take(policy: Name, key: string, options?: TakeOptions): Promise<Decision>;
  /** The decision at once, or `undefined`, with nothing charged, where it would have to wait. */
  takeNow(policy: Name, key: string, options?: ChargeOptions & WaitOptions): Decision | undefined;
  /** Charges every limit or none. */
  takeAll(
    requests: readonly TakeRequest<Name>[],
    options?: Omit<TakeOptions, keyof ChargeOptions>,
  ): Promise<Decision>;
  /** Charges now, and tells when the work may start. `settle(0)` cancels it. */
  reserve(policy: Name, key: string, options?: ReserveOptions): Promise<Reservation>;
  /**
   * Lets no call on the bucket pass, on any instance, for this long; a number is milliseconds.
   * Pauses that overlap end with the latest.
   */
  pause(policy: Name, key: string, duration: number | Duration): Promise<void>;

  /** Turns `secretKeys` on, for code that keys a policy by a credential. */
  markKeysSecret(policy: Name): void;
  /** The key as a Decision and the console show it. It throws for an undeclared policy. */
  keyOf(policy: Name, key: string): string;
  stats(): LimiterStats;

  /** Standalone only: changes the given fields of a policy. `undefined` unsets one. */
  updatePolicy(policy: Name, change: Partial<PolicyDeclaration>): void;
  /** Standalone only: adds or replaces overrides, all or none. */
  setOverrides(policy: Name, overrides: readonly Override[]): void;
  /** Standalone only: removes the permanent and the temporary override of a key or prefix. */
  removeOverride(policy: Name, override: Pick<Override, 'key' | 'match'>): void;

  /** Refuses the calls that wait, sends the last report and returns leases. */
  close(): Promise<void>;
}
