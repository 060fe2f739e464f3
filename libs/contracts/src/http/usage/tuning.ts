import { z } from 'zod';
import { keySchema, labelSchema } from '../../policy/fields';
import { partialLimitSchema } from '../../policy/policy';
import type { Problem } from '../problem';
import { callCountsSchema, foldedSchema } from './figures';
import { coveredRangeSchema, rangeQuerySchema, steppedRangeSchema } from './range';

/**
 * POST /policies/{name}/what-if (viewer): replays up to 24 hours of recorded demand, and saves nothing.
 * With `Accept: application/x-ndjson` the reply is one `WhatIfLine` a line.
 */
export const whatIfRequestSchema = z.strictObject({
  ...rangeQuerySchema.shape,
  /** Policy fields, as for PATCH: a JSON merge patch, in which `null` unsets a field. */
  change: z.record(z.string(), z.unknown()).default({}),
  /** If `per` changes, plans and overrides keep their rates, as in a save with `keepRates`. */
  keepRates: z.boolean().default(false),
  /** An override to try. Only the keys that it matches are then replayed. */
  override: partialLimitSchema
    .extend({
      key: keySchema,
      match: z.enum(['exact', 'prefix']).default('exact'),
      plan: labelSchema.optional(),
    })
    .optional(),
  /** The most keys to list. */
  limit: z.number().int().min(0).max(1000).default(100),
});
export type WhatIfRequest = z.output<typeof whatIfRequestSchema>;
export type WhatIfInput = z.input<typeof whatIfRequestSchema>;

/** Something that a replay cannot see, with a sentence to show. */
export const blindSpotSchema = z.object({
  kind: z.enum([
    'timing',
    'reaction',
    'folded',
    'history',
    'costs',
    'instances',
    'parent',
    'waiting',
    'unmodelled',
  ]),
  message: z.string(),
});
export type BlindSpot = z.output<typeof blindSpotSchema>;

/** The counts at the top are those had the change applied. "Refused" is rejected or shadow-rejected. */
export const whatIfSchema = steppedRangeSchema.extend({
  ...callCountsSchema.shape,
  /** The same replay under today's limits: the fair comparison. */
  before: callCountsSchema,
  /** What really happened, under whatever limits held at the time. */
  recorded: callCountsSchema,
  /** Keys that are refused before or after, those that change most first. */
  keys: z.array(
    callCountsSchema.extend({
      key: z.string(),
      name: z.string().optional(),
      before: callCountsSchema,
    }),
  ),
  keysReplayed: z.number(),
  /** Keys with fewer calls refused, and with more. */
  keysGaining: z.number(),
  keysLosing: z.number(),
  series: z.array(
    z.object({
      at: z.iso.datetime(),
      calls: z.number(),
      refusedBefore: z.number(),
      refusedAfter: z.number(),
    }),
  ),
  /** These calls cannot be replayed, and count on both sides as they were recorded. */
  folded: foldedSchema,
  blindSpots: z.array(blindSpotSchema),
});
export type WhatIf = z.output<typeof whatIfSchema>;

/** Progress from 0 to 1, then one result or one problem. */
export type WhatIfLine = { progress: number } | { result: WhatIf } | { problem: Problem };

/** GET /policies/{name}/diagnosis (viewer): of one key, or of all the policy's limits. */
export const diagnosisQuerySchema = rangeQuerySchema.extend({
  key: keySchema.optional(),
  /** The share of calls that may be rejected for want of tokens, from 0 to 1. */
  rejectionShare: z.coerce.number().min(0).max(1).default(0.01),
});
export type DiagnosisQuery = z.output<typeof diagnosisQuerySchema>;

export const VERDICTS = [
  'no-data',
  /** Today's limit meets the chosen share. */
  'healthy',
  'burst-too-small',
  'rate-too-low',
  'quota-too-small',
  /** The key's own override holds it below the limit that it would have without one. */
  'override-too-low',
  'flood',
  'blocked',
  /** Many calls had to wait, and this limit rejected few. */
  'delayed',
  // In the rest, today's limit fits the demand, and yet calls were rejected.
  /** Under a limit that no longer applies. */
  'limit-changed',
  /** By a parent, or another limit of a `takeAll`. */
  'elsewhere',
  'concurrency',
  'outage',
  'paused',
  /** By something else that the replay does not see. */
  'not-reproduced',
] as const;
export type Verdict = (typeof VERDICTS)[number];

const findingSchema = z.object({
  verdict: z.enum(VERDICTS),
  /** One or two sentences for a person. They never hold a key. */
  summary: z.string(),
  calls: z.number(),
  /** The share of them that today's limit, if enforced, rejects in the replay. */
  rejectionShare: z.number(),
  /** Tokens asked for, as settled: in the busiest second, and each second of the worst stretch. */
  demand: z.object({
    peakPerSecond: z.number(),
    sustainedPerSecond: z.number(),
    stretchSeconds: z.number(),
  }),
  /**
   * The smallest raise that meets the share: neither number can be lower. `limit` is ready to be
   * an override's fields, or a policy's. For a flood it shows what admitting that would take.
   * It is never below a limit that the key's override hides, and `null` if that limit would do.
   */
  suggestion: z
    .object({
      limit: z.object({
        capacity: z.number(),
        refill: z.number().optional(),
        per: z.string().optional(),
      }),
      rejectionShare: z.number(),
    })
    .nullable(),
});
export type Finding = z.output<typeof findingSchema>;

/**
 * A policy's finding is that of the first of its `limits`, but its `suggestion` is only ever for
 * the policy's own.
 */
export const diagnosisSchema = coveredRangeSchema.extend({
  policy: z.string(),
  key: z.string().optional(),
  ...findingSchema.shape,
  /**
   * For a policy: its own limit, each plan, and the overrides together, if they had calls. Those
   * in trouble come first.
   */
  limits: z.array(
    findingSchema.extend({
      source: z.enum(['override', 'plan', 'policy']),
      plan: z.string().optional(),
    }),
  ),
  /** For a policy: its most limited keys. Floods are left out of its suggestion. */
  keys: z.array(
    z.object({ key: z.string(), name: z.string().optional(), verdict: z.enum(VERDICTS) }),
  ),
  blindSpots: z.array(blindSpotSchema),
});
export type Diagnosis = z.output<typeof diagnosisSchema>;
