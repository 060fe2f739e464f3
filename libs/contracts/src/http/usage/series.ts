import { z } from 'zod';
import { prioritySchema } from '../../scheduling';
import { keySchema } from '../../policy/fields';
import { causeSchema } from './causes';
import { foldedSchema, percentilesSchema, sparklineSchema, usageFiguresSchema } from './figures';
import {
  coveredRangeSchema,
  rangeInstantSchema,
  rangeQuerySchema,
  steppedRangeSchema,
} from './range';

const measure = z.number().nullable();

/**
 * Sums over one step. In a gap, when no instance was connected and none has reported since, every
 * measure is `null`; a quiet step is 0.
 */
export const usagePointSchema = z.object({
  at: z.iso.datetime(),
  admitted: measure,
  rejected: measure,
  waited: measure,
  shadowRejected: measure,
  /** Together, the demand. */
  admittedTokens: measure,
  rejectedTokens: measure,
  /** These three are also `null` in a step with no wait, or no call. `capacity` is a key's. */
  waitP95Ms: measure,
  peakUsed: measure,
  capacity: measure,
});
export type UsagePoint = z.output<typeof usagePointSchema>;

/** GET /usage (viewer): every policy that the caller may see, with each call counted once. */
export const fleetUsageQuerySchema = rangeQuerySchema.extend({
  /** The most steps wanted. There may be more where the range is stored no coarser. */
  points: z.coerce.number().int().min(1).max(1500).default(300),
});
export type FleetUsageQuery = z.output<typeof fleetUsageQuerySchema>;

/** GET /policies/{name}/usage (viewer). Under `secretKeys`, `key` is the secret or its hash. */
export const usageQuerySchema = fleetUsageQuerySchema.extend({
  key: keySchema.optional(),
  /** With `key`: also count its calls from this time, such as that of a change, until now. */
  since: rangeInstantSchema.optional(),
});
export type UsageQuery = z.output<typeof usageQuerySchema>;

export const usageSchema = steppedRangeSchema.extend({
  totals: usageFiguresSchema,
  series: z.array(usagePointSchema),
  /** For one key: its stored name, and the plan that its callers last named. */
  key: z.string().optional(),
  plan: z.string().optional(),
  /** The customer's, where the key is one's id. */
  name: z.string().optional(),
  /** Most calls first. `from` and `to` bound the steps in which each was met. */
  causes: z.array(causeSchema.extend({ from: z.iso.datetime(), to: z.iso.datetime() })),
  since: z.object({ admitted: z.number(), rejected: z.number() }).optional(),
  folded: foldedSchema,
});
export type Usage = z.output<typeof usageSchema>;

/** GET /usage/policies with `rangeQuerySchema` (viewer): each policy with data, busiest first. */
export const policiesUsageSchema = steppedRangeSchema.extend({
  items: z.array(
    usageFiguresSchema.extend({
      policy: z.string(),
      sparklines: z.object({ admitted: sparklineSchema, rejected: sparklineSchema }),
    }),
  ),
  nextCursor: z.null(),
});
export type PoliciesUsage = z.output<typeof policiesUsageSchema>;

/** How decisions were reached. */
export const leaseFiguresSchema = z.object({
  decisions: z.number(),
  /** Decisions that did not wait for the server, from 0 to 1; `null` with no decisions. */
  inProcessShare: z.number().nullable(),
  remoteDecisions: z.number(),
  /** `remoteDecisions`, by why they had to ask; `other` where the instance did not say. */
  askedBecause: z.record(z.string(), z.number()),
  outageDecisions: z.number(),
  recalls: z.number(),
  roundTrips: z.number(),
  roundTripMs: percentilesSchema.nullable(),
  /** Buckets forgotten before they were full, to stay within `maxKeys`. */
  evictedKeys: z.number(),
});
export type LeaseFigures = z.output<typeof leaseFiguresSchema>;

/** How the calls of one priority waited and ran. */
export const priorityFiguresSchema = usageFiguresSchema
  .pick({ waited: true, waitMs: true })
  .extend({
    priority: prioritySchema,
    /** Calls in queues, and in `maxConcurrent` slots: each second's peak, over all instances, on average. */
    meanWaiting: z.number(),
    meanRunning: z.number(),
  });
export type PriorityFigures = z.output<typeof priorityFiguresSchema>;

const sourceFiguresSchema = usageFiguresSchema
  .omit({ exhaustedSeconds: true, exhaustedMinutes: true })
  .extend(leaseFiguresSchema.shape);
export type SourceFigures = z.output<typeof sourceFiguresSchema>;

/**
 * GET /policies/{name}/usage/sources, and GET /usage/sources for all policies together, with
 * `rangeQuerySchema` (viewer). Busiest first.
 */
export const usageSourcesSchema = coveredRangeSchema.extend({
  totals: sourceFiguresSchema,
  /** Highest first, and only those that waited or held slots. A call counts under each limit. */
  priorities: z.array(priorityFiguresSchema),
  services: z.array(sourceFiguresSchema.extend({ service: z.string(), instances: z.number() })),
  /** `instanceId` is the `id` of GET /instances, while that instance is listed there. */
  instances: z.array(
    sourceFiguresSchema.extend({ service: z.string(), instanceId: z.string(), host: z.string() }),
  ),
});
export type UsageSources = z.output<typeof usageSourcesSchema>;
