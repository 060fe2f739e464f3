import { z } from 'zod';
import { keySchema, labelSchema, policyNameSchema } from '../policy/fields';

export const MAX_ROWS_PER_REPORT = 5000;
/** How many refusing limits one key names in one second. Its count of such calls is always whole. */
export const MAX_REFUSERS_PER_ROW = 4;

/** Upper bounds of the histogram buckets. One more bucket holds the rest. */
export const WAIT_BOUNDS_MS = [
  1, 2, 5, 10, 25, 50, 100, 150, 250, 350, 500, 750, 1e3, 1500, 2500, 5e3, 7500, 1e4, 15e3, 2e4,
  3e4, 45e3, 6e4, 9e4, 12e4, 18e4, 3e5,
];
export const ROUND_TRIP_BOUNDS_MS = [0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, 250];

const count = z.number().int().min(0);
const histogram = (bounds: number[]): z.ZodArray<typeof count> =>
  z.array(count).max(bounds.length + 1);
/** A later release may send names that this one does not know. They are counted all the same. */
const countsByName = z.record(z.string(), count);

/** Calls and tokens of one key in one second. A number left out is 0. */
export const usageCountsSchema = z.object({
  /** Calls let through: at once, after a wait, in shadow mode or in an outage. */
  admitted: count.optional(),
  admittedTokens: count.optional(),
  /** Calls that this limit refused, by reason. Each refused call is here under one limit only. */
  rejected: countsByName.optional(),
  rejectedTokens: count.optional(),
  /**
   * Calls that a parent, or another limit of the same `takeAll`, refused. They count under each
   * limit that the caller named, and each parent on the way from there to the one that refused.
   */
  rejectedElsewhere: count.optional(),
  rejectedElsewhereTokens: count.optional(),
  /** Of the admitted: those that waited, by `WAIT_BOUNDS_MS`, and their total wait. */
  waited: count.optional(),
  waits: histogram(WAIT_BOUNDS_MS).optional(),
  waitedMs: z.number().min(0).optional(),
  /** Of the admitted: those that an enforcing policy would have rejected or delayed. */
  shadowRejected: count.optional(),
  /**
   * Of the calls that waited, were shadow-rejected, or got `deadline` or `queue-full`: those that did
   * not lack tokens. A name is that outcome and its cause, as in "waited paused" or "deadline concurrency".
   */
  notForTokens: countsByName.optional(),
  /** Tokens charged (positive) or refunded by settling. */
  settledTokens: z.number().int().optional(),
});
export type UsageCounts = z.output<typeof usageCountsSchema>;

/** The limit that refused some of a key's `rejectedElsewhere` calls. */
export const refuserSchema = z.object({
  policy: policyNameSchema,
  key: keySchema,
  reason: z.string(),
  calls: count,
});
export type Refuser = z.output<typeof refuserSchema>;

/** A key's limit as the instance enforced it. */
export const appliedLimitSchema = z.object({
  capacity: count,
  /** 0 for a quota, which has `resets`. */
  refill: z.number().min(0),
  perMs: z.number().min(0),
  resets: z.string().optional(),
  maxConcurrent: count.optional(),
  /** The plan that gave the numbers, whether the caller or an override named it. */
  plan: labelSchema.optional(),
  /** The override that matched. With neither this nor `plan`, the limit is the policy's own. */
  override: z
    .object({ key: keySchema, match: z.string(), expiresAt: z.string().optional() })
    .optional(),
});
export type AppliedLimit = z.output<typeof appliedLimitSchema>;

export const keyUsageSchema = usageCountsSchema.extend({
  key: keySchema,
  /** The plan that the caller named. */
  plan: labelSchema.optional(),
  /** The key's capacity, and the fewest tokens that a call left in its bucket. */
  capacity: count,
  lowest: count,
  /** Only if this limit refused, delayed or shadow-rejected a call: as it was at the last such call. */
  limit: appliedLimitSchema.optional(),
  /** Up to `MAX_REFUSERS_PER_ROW`. */
  refusers: z.array(refuserSchema).optional(),
  /** For replays: when in the frame's second the first call came and, if later, the last. */
  firstMs: count.max(999).optional(),
  lastMs: count.max(999).optional(),
  /** For replays: each call's cost times itself, summed. Left out, the calls cost the same. */
  squaredTokens: z.number().min(0).optional(),
});
export type KeyUsage = z.output<typeof keyUsageSchema>;

/**
 * A call is counted under each of its limits, and overall totals must count it once. So whatever is
 * counted under a later limit of a call, and under an earlier one too, is also counted here.
 * Rejections need none of this, as only one limit has them in `rejected`.
 */
export const repeatSchema = usageCountsSchema.extend({
  /** The policy of the call's first limit. */
  of: policyNameSchema,
});
export type Repeat = z.output<typeof repeatSchema>;

/** Of one priority: its part of the waits, and the most calls that waited and ran at once. */
export const priorityCountsSchema = usageCountsSchema
  .pick({ waited: true, waits: true, waitedMs: true })
  .extend({ waiting: count.optional(), running: count.optional() });
export type PriorityCounts = z.output<typeof priorityCountsSchema>;

/** One policy in one second. A busy second may come as several frames, which add up. */
export const usageFrameSchema = z.object({
  policy: policyNameSchema,
  /** The start of the second, on the instance's monotonic clock. */
  atMs: z.number(),
  keys: z.array(keyUsageSchema).max(MAX_ROWS_PER_REPORT),
  /** Calls whose keys were dropped to bound the buffer. With these, a policy's totals are exact. */
  other: usageCountsSchema.optional(),
  /** Of the counts in `keys` and `other`: one entry for each `of`. */
  repeats: z.array(repeatSchema).optional(),
  /** Only from a policy whose calls waited or held slots. */
  byPriority: z.record(z.string(), priorityCountsSchema).optional(),
  /** Of the frame's decisions: those that waited for the server, and those made in an outage. */
  remoteDecisions: count.optional(),
  /** Of the `remoteDecisions`: why each had to ask. */
  askReasons: countsByName.optional(),
  outageDecisions: count.optional(),
  recalls: count.optional(),
  /** Lease round trips, by `ROUND_TRIP_BOUNDS_MS`. */
  roundTrips: histogram(ROUND_TRIP_BOUNDS_MS).optional(),
  /** Buckets forgotten before they were full, to stay within `maxKeys`. */
  evictedKeys: count.optional(),
});
export type UsageFrame = z.output<typeof usageFrameSchema>;

/**
 * Reports are numbered from 1 per instance and sent in order, again and unchanged (but for
 * `clockMs`) until acknowledged. The server counts each number once.
 */
export const reportSchema = z.object({
  type: z.literal('report'),
  seq: count,
  /** The instance's clock at sending. A frame's age is `clockMs − atMs`; the server dates it on receipt. */
  clockMs: z.number(),
  frames: z.array(usageFrameSchema).max(MAX_ROWS_PER_REPORT),
});
export type Report = z.output<typeof reportSchema>;
