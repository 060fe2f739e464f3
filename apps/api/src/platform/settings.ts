import { resolve } from 'node:path';
import { z } from 'zod';
import { DATABASE_URL } from './database/database-url';
import { StartupError } from './startup-error';

export type Environment = Record<string, string | undefined>;

const wholeNumber = (min: number, max: number): z.ZodType<number> => {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number({ error }).int(error).min(min, error).max(max, error);
};

const url = (protocol: RegExp, example: string): z.ZodType<string> =>
  z.url({ protocol, error: `must be a URL such as ${example}` });

const databaseUrl = z
  .string()
  .regex(
    DATABASE_URL,
    'must be a URL with one host, such as postgresql://user:password@host:5432/spillway',
  );

const MIN_TOKEN_LENGTH = 16;
const token = z
  .string()
  .min(MIN_TOKEN_LENGTH, `must be at least ${MIN_TOKEN_LENGTH} characters`)
  .regex(/^[!-~]+$/, 'must hold only ASCII letters, digits and punctuation');

const origin = url(/^https?$/, 'https://spillway.example.com')
  .transform((text) => new URL(text))
  .refine(({ pathname }) => pathname === '/', 'must have no path: Spillway is served from the root')
  .transform(({ origin }) => origin);

const addressRanges = z
  .string()
  .transform((text) => text.split(',').map((part) => part.trim()))
  .refine(
    (parts) =>
      parts.every(
        (part) => z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]).safeParse(part).success,
      ),
    'must be addresses or CIDR ranges, separated by commas',
  );

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const logLevel = z
  .string()
  .toLowerCase()
  .pipe(z.enum(LOG_LEVELS, `must be one of ${LOG_LEVELS.join(', ')}`));

/** The environment, checked once at start. docs/operations.md lists every variable. */
export class Settings {
  readonly host: string;
  readonly port: number;
  readonly envoyPort: number | undefined;
  /** Where people reach the console. For links, use `PublicUrl`, which has a fallback. */
  readonly publicUrl: string | undefined;
  readonly trustedProxies: string[];
  readonly databaseUrl: string | undefined;
  readonly databasePoolSize: number;
  readonly dataDir: string;
  readonly redisUrl: string | undefined;
  readonly adminToken: string | undefined;
  readonly viewerToken: string | undefined;
  readonly logLevel: (typeof LOG_LEVELS)[number];

  constructor(private readonly environment: Environment) {
    this.host = this.read('HOST', z.string().default('127.0.0.1'));
    this.port = this.read('PORT', wholeNumber(0, 65_535).default(4700));
    this.envoyPort = this.read('SPILLWAY_ENVOY_PORT', wholeNumber(0, 65_535).optional());
    this.publicUrl = this.read('SPILLWAY_PUBLIC_URL', origin.optional());
    this.trustedProxies = this.read('SPILLWAY_TRUSTED_PROXIES', addressRanges.default([]));
    this.databaseUrl = this.read('DATABASE_URL', databaseUrl.optional());
    this.databasePoolSize = this.read('SPILLWAY_DATABASE_POOL', wholeNumber(2, 500).default(10));
    this.dataDir = resolve(this.read('SPILLWAY_DATA_DIR', z.string().default('.spillway')));
    this.redisUrl = this.read('REDIS_URL', url(/^rediss?$/, 'redis://host:6379').optional());
    this.adminToken = this.read('SPILLWAY_ADMIN_TOKEN', token.optional());
    this.viewerToken = this.read('SPILLWAY_VIEWER_TOKEN', token.optional());
    if (this.viewerToken && this.viewerToken === this.adminToken) {
      throw new StartupError('SPILLWAY_VIEWER_TOKEN must differ from SPILLWAY_ADMIN_TOKEN');
    }
    this.logLevel = this.read('SPILLWAY_LOG_LEVEL', logLevel.default('info'));
  }

  /** An empty variable counts as unset. The value is never echoed, since it may be a secret. */
  read<Value>(variable: string, schema: z.ZodType<Value>): Value {
    const result = schema.safeParse(this.environment[variable]?.trim() || undefined);
    if (!result.success) throw new StartupError(`${variable} ${result.error.issues[0]!.message}`);
    return result.data;
  }

  readWholeNumber(variable: string, range: { min: number; max: number; unset: number }): number {
    return this.read(variable, wholeNumber(range.min, range.max).default(range.unset));
  }
}
