import { z } from 'zod';
import { durationSchema } from '../../duration';
import { policyNameSchema } from '../../policy';
import { pageQuerySchema } from '../page';

/** How decisions were made over a window, from the instance's own reports. */
export const linkStatsSchema = z.object({
  decisions: z.number(),
  /** From 0 to 1: the share made without waiting for the server. `null` with no decisions. */
  inProcessShare: z.number().nullable(),
  outageDecisions: z.number(),
  recalls: z.number(),
  /** Lease round trips, as upper bounds. `null` with none. */
  roundTripP50Ms: z.number().nullable(),
  roundTripP99Ms: z.number().nullable(),
});
export type LinkStats = z.output<typeof linkStatsSchema>;

export const instanceSummarySchema = z.object({
  id: z.string(),
  service: z.string(),
  host: z.string(),
  pid: z.number(),
  /** The newest version of the policies that it has confirmed; `null` before its first sync. */
  appliedVersion: z.number().nullable(),
});
export type InstanceSummary = z.output<typeof instanceSummarySchema>;

/**
 * `lost` instances went away with no goodbye, and `refused` ones were not let in, as with an SDK
 * that is too old. Both are listed for 15 minutes, or until they connect.
 */
export const instanceStatusSchema = z.enum(['connected', 'lost', 'refused']);
export type InstanceStatus = z.output<typeof instanceStatusSchema>;

export const instanceSchema = instanceSummarySchema.extend({
  sdkVersion: z.string(),
  status: instanceStatusSchema,
  /** Why it was refused, or which policies one side is too old to read. */
  problems: z.array(z.string()),
  /** The name of the token it connected with, and the server that it is connected to. */
  tokenName: z.string(),
  replica: z.string(),
  connectedAt: z.iso.datetime(),
  lostAt: z.iso.datetime().nullable(),
  /** Since when a change to one of its policies has gone unconfirmed; `null` when up to date. */
  behindSince: z.iso.datetime().nullable(),
  stats: linkStatsSchema,
  /** Those its code declares, and their parents. `differs`: the code's version is not the server's. */
  policies: z.array(
    z.object({
      name: z.string(),
      declared: z.boolean(),
      differs: z.boolean(),
      stats: linkStatsSchema,
    }),
  ),
});
export type Instance = z.output<typeof instanceSchema>;

/** GET /instances (viewer) → Page<Instance>, by service, host and id. */
export const instancesQuerySchema = pageQuerySchema.extend({
  service: z.string().max(200).optional(),
  policy: policyNameSchema.optional(),
  /** Those that connected with this token. Two tokens may have one name. */
  tokenId: z.string().max(200).optional(),
  status: z.enum([...instanceStatusSchema.options, 'all']).default('connected'),
  /** The span that `stats` cover. */
  window: durationSchema.default('15m'),
});
export type InstancesQuery = z.output<typeof instancesQuerySchema>;

/** GET /fleet (viewer). */
export const fleetHealthSchema = z.object({
  /** The newest version of the policies. */
  version: z.number(),
  connected: z.number(),
  lost: z.number(),
  refused: z.number(),
  /** Connected instances that have left a change unconfirmed for over five seconds. */
  behind: z.number(),
  services: z.array(z.object({ name: z.string(), instances: z.number() })),
  replicas: z.array(z.object({ id: z.string(), host: z.string(), instances: z.number() })),
  /** Of the server that answered. `problem` says why it cannot grant tokens, or store its ledger. */
  ledger: z.object({
    store: z.enum(['memory', 'redis']),
    problem: z.string().nullable(),
    /** Settings of Redis that put the ledger at risk, each with its remedy. */
    warnings: z.array(z.string()),
  }),
  /** Of the whole fleet, over the last 15 minutes. */
  stats: linkStatsSchema,
});
export type FleetHealth = z.output<typeof fleetHealthSchema>;
