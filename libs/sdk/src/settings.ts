import { toMicroseconds } from '@spillway/bucket';
import {
  MAX_DECLARED_POLICIES,
  SOCKET_PATH,
  durationMs,
  durationSchema,
  policySchema,
  type Policy,
} from '@spillway/contracts';
import { basename } from 'node:path';
import { z } from 'zod';
import { harmless } from './logging';
import type { LimiterOptions, Logger } from './types/limiter';

/** V8 holds no more entries in one Map. */
const MAX_KEYS = 2 ** 24 - 1;

const spanMsSchema = z.union(
  [
    z
      .number()
      .min(0)
      .max(2 ** 31 - 1),
    durationSchema.transform(durationMs),
  ],
  { error: 'must be milliseconds, or a duration such as "250ms"' },
);

const isFunction = (value: unknown): boolean => typeof value === 'function';

const optionsSchema = z.strictObject({
  service: z.string().min(1).max(200),
  url: z
    .url({ protocol: /^(http|ws)s?$/, error: 'must start with http:// or https://' })
    .optional(),
  token: z
    .string()
    .trim()
    .regex(/^[!-~]*$/, 'must be printable ASCII with no spaces')
    .optional(),
  policies: z
    .record(z.string(), z.looseObject({}))
    .refine(
      (policies) => Object.keys(policies).length <= MAX_DECLARED_POLICIES,
      `must have at most ${MAX_DECLARED_POLICIES} entries`,
    ),
  timeout: spanMsSchema.pipe(z.number().min(1).max(60_000)).default(250),
  readyTimeout: spanMsSchema.default(3000),
  maxKeys: z.int().min(1).max(MAX_KEYS).default(1_000_000),
  maxBufferedRows: z.int().min(1).default(250_000),
  snapshotFile: z.string().min(1).optional(),
  logger: z
    .custom<Logger>(
      (logger) => ['info', 'warn', 'error'].every((level) => isFunction(Object(logger)[level])),
      'must have the methods info, warn and error',
    )
    .optional(),
  now: z
    .custom<() => number>(
      (now) => isFunction(now) && Number.isFinite((now as () => unknown)()),
      'must be a function that returns milliseconds',
    )
    .optional(),
});

export interface Settings {
  readonly service: string;
  /** Unset when the limiter stands alone. */
  readonly socketUrl: URL | undefined;
  readonly token: string | undefined;
  readonly policies: readonly Policy[];
  readonly timeoutMs: number;
  readonly readyTimeoutMs: number;
  readonly maxKeys: number;
  readonly maxBufferedRows: number;
  readonly snapshotFile: string | undefined;
  readonly logger: Logger;
  readonly now: (() => number) | undefined;
}

export function readSettings(given: LimiterOptions): Settings {
  const { url, timeout, readyTimeout, ...options } = parse('option', optionsSchema, {
    ...given,
    service: given?.service ?? basename(process.argv[1] ?? 'node'),
    url: (given?.url ?? process.env['SPILLWAY_URL']) || undefined,
    token: given?.token ?? process.env['SPILLWAY_TOKEN'],
  });
  return {
    service: options.service,
    socketUrl: url === undefined ? undefined : socketUrlOf(url),
    token: options.token || undefined,
    policies: Object.entries(options.policies).map(([name, fields]) => readPolicy(name, fields)),
    timeoutMs: timeout,
    readyTimeoutMs: readyTimeout,
    maxKeys: options.maxKeys,
    maxBufferedRows: options.maxBufferedRows,
    snapshotFile: options.snapshotFile,
    logger: harmless(options.logger),
    now: options.now,
  };
}

export function readPolicy(name: string, fields: object): Policy {
  return parse(`policy "${name}":`, policySchema, { ...fields, name });
}

export function readHorizonUs(horizon: number | string): number {
  if (typeof horizon === 'number' && horizon >= 0) {
    return toMicroseconds(Math.min(horizon, durationMs('366d')));
  }
  return toMicroseconds(durationMs(parse('option horizon', durationSchema, horizon)));
}

/** Throws an error that names each bad field. Compiling a schema for so few uses would take longer. */
export function parse<Output>(subject: string, schema: z.ZodType<Output>, input: unknown): Output {
  const result = schema.safeParse(input, { jitless: true });
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) =>
    `${path.join('.')} ${message}`.trim(),
  );
  throw new TypeError(`Spillway: ${subject} ${faults.slice(0, 10).join('; ')}`);
}

/** A path in `url` is kept, for a server behind a proxy's prefix. */
function socketUrlOf(url: string): URL {
  const socketUrl = new URL(url);
  socketUrl.protocol = socketUrl.protocol.replace('http', 'ws');
  socketUrl.pathname = socketUrl.pathname.replace(/(\/api\/v1)?\/*$/, '') + SOCKET_PATH;
  socketUrl.hash = '';
  return socketUrl;
}
