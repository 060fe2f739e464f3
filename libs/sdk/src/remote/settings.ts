// The embedded limiter checks its options with a schema, whose library is larger than all of this.
import { spanMsOf } from '../call-options';
import { harmless } from '../logging';
import type { Logger } from '../types/limiter';
import type { RemoteLimiterOptions } from '../types/remote';

const MAX_SPAN_MS = 366 * 86_400_000;

export interface RemoteSettings {
  readonly service: string | undefined;
  /** Of the API. Unset when the limiter stands alone. */
  readonly url: string | undefined;
  readonly token: string | undefined;
  readonly timeoutMs: number;
  readonly readyTimeoutMs: number;
  readonly rememberMs: number;
  readonly holdMs: number | undefined;
  readonly maxKeys: number;
  readonly logger: Logger;
  readonly nowMs: () => number;
  readonly fetch: NonNullable<RemoteLimiterOptions['fetch']>;
}

export const mistake = (message: string): TypeError => new TypeError(`Spillway: ${message}`);

/** A number is milliseconds. */
export function spanMs(name: string, span: number | string): number {
  const ms = spanMsOf(span);
  if (ms !== undefined) return Math.min(ms, MAX_SPAN_MS);
  throw mistake(`${name} must be milliseconds, or a duration such as "250ms"`);
}

export function readRemoteSettings(options: RemoteLimiterOptions): RemoteSettings {
  const environment = globalThis.process?.env ?? {};
  const {
    service,
    url = environment['SPILLWAY_URL'],
    token = environment['SPILLWAY_TOKEN'],
    policies,
    timeout = 1000,
    readyTimeout = 3000,
    rememberRejections = 5000,
    hold,
    maxKeys = 10_000,
    logger,
    now = Date.now,
    fetch = (...request) => globalThis.fetch(...request),
    ...others
  } = options;
  const [other] = Object.keys(others);
  if (other) throw mistake(`the remote limiter has no option "${other}"`);
  if (typeof policies !== 'object' || policies === null)
    throw mistake('option policies is required');
  if (url && !/^https?:\/\/./.test(url))
    throw mistake('option url must start with http:// or https://');
  if (!(maxKeys >= 1)) throw mistake('option maxKeys must be at least 1');
  return {
    service,
    url: url ? url.replace(/(\/api\/v1)?\/*$/, '/api/v1') : undefined,
    token: token?.trim(),
    timeoutMs: Math.max(1, spanMs('timeout', timeout)),
    readyTimeoutMs: spanMs('readyTimeout', readyTimeout),
    rememberMs: spanMs('rememberRejections', rememberRejections),
    holdMs: hold === undefined ? undefined : spanMs('hold', hold),
    maxKeys,
    logger: harmless(logger),
    nowMs: now,
    fetch,
  };
}
