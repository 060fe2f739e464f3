import type { ChargeOptions, Limiter, LimiterOptions } from './limiter';
import type { Duration } from './policy';

export interface RemoteLimiterOptions<Name extends string = string> extends Pick<
  LimiterOptions<Name>,
  'service' | 'url' | 'token' | 'policies' | 'readyTimeout' | 'logger' | 'now'
> {
  /** The longest that a call waits on the network; a number is milliseconds. @default "1s" */
  timeout?: number | Duration | undefined;
  /** The longest that a rejection is repeated without asking, since its limit may be raised. @default "5s" */
  rememberRejections?: number | Duration | undefined;
  /** How long a `maxConcurrent` slot lasts if it is never released. @default "1m" */
  hold?: number | Duration | undefined;
  /** Most rejections remembered, and most keys kept track of in an outage. @default 10_000 */
  maxKeys?: number | undefined;
  /** For a service binding, or a proxy. @default the global one */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

export interface RemoteLimiter<Name extends string = string> extends Pick<
  Limiter<Name>,
  | 'status'
  | 'ready'
  | 'take'
  | 'takeAll'
  | 'reserve'
  | 'pause'
  | 'markKeysSecret'
  | 'close'
  | typeof Symbol.asyncDispose
> {
  /** Always `undefined`: every decision is the server's. */
  takeNow(policy: Name, key: string, options?: ChargeOptions): undefined;
  /** The key as the console shows it. It throws for an undeclared policy. */
  keyOf(policy: Name, key: string): string;
  /** Resolves once all that was settled, released, cancelled or admitted in an outage has been sent. Pass it to `waitUntil`. */
  flush(): Promise<void>;
}

/** What the adapters take. */
export type AnyLimiter<Name extends string = string> = Limiter<Name> | RemoteLimiter<Name>;
