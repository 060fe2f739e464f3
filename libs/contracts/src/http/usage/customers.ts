import { z } from 'zod';
import { keyRowSchema } from './keys';
import { coveredRangeSchema, rangeQuerySchema, steppedRangeSchema } from './range';
import { usageSchema } from './series';

/**
 * GET /customers/{id}/usage with `fleetUsageQuerySchema` (viewer): the customer's key in each
 * `perCustomer` policy, busiest first. There is no sum, since one call may count in several.
 */
export const customerUsageSchema = steppedRangeSchema.extend({
  items: z.array(usageSchema.extend({ policy: z.string() })),
  nextCursor: z.null(),
});
export type CustomerUsage = z.output<typeof customerUsageSchema>;

/** GET /customers/{id}/plan-fit (viewer). The range is the last 24 hours unless one is given. */
export const planFitQuerySchema = rangeQuerySchema.extend({
  /** The share of calls that a plan may reject in each policy and still fit, from 0 to 1. */
  rejectionShare: z.coerce.number().min(0).max(1).default(0.01),
});
export type PlanFitQuery = z.output<typeof planFitQuerySchema>;

export const planTrialSchema = z.object({
  /** `null`: no plan, and so each policy's own limit. */
  plan: z.string().nullable(),
  current: z.boolean(),
  fits: z.boolean(),
  /** Each policy in which the customer had calls. Overrides are left aside. */
  policies: z.array(
    z.object({
      policy: z.string(),
      limit: keyRowSchema.shape.limit,
      fits: z.boolean(),
      calls: z.number(),
      /** For want of tokens, were the limit enforced. */
      rejected: z.number(),
      /** A weekly or monthly quota is held against its whole period so far, and not the range. */
      quota: z.object({ since: z.iso.datetime(), tokensAsked: z.number() }).optional(),
    }),
  ),
});
export type PlanTrial = z.output<typeof planTrialSchema>;

export const planFitSchema = coveredRangeSchema.extend({
  /** From the smallest limits to the largest. */
  plans: z.array(planTrialSchema),
});
export type PlanFit = z.output<typeof planFitSchema>;

/** GET /usage/outgrown (viewer). The range is the last 24 hours unless one is given. */
export const outgrownQuerySchema = planFitQuerySchema.extend({
  limit: z.coerce.number().int().min(1).max(200).default(50),
});
export type OutgrownQuery = z.output<typeof outgrownQuerySchema>;

/** Customers who ran out of tokens, and whose demand does not fit the plan that they have now. */
export const outgrownSchema = coveredRangeSchema.extend({
  /** Most rejected first. */
  items: z.array(
    z.object({
      id: z.string(),
      name: z.string().nullable(),
      plan: z.string().nullable(),
      /** Those that do not fit. */
      policies: planTrialSchema.shape.policies,
      /** The smallest plan that would have fitted in every policy; `null` if none would. */
      fittingPlan: z.string().nullable(),
    }),
  ),
  nextCursor: z.null(),
  /** Whether further customers ran out of tokens less often, and were not looked at. */
  hasMore: z.boolean(),
});
export type Outgrown = z.output<typeof outgrownSchema>;
