import { z } from 'zod';
import { labelSchema, partialLimitSchema, policyNameSchema } from '../../policy';
import { effectiveLimitSchema } from './effects';
import { MAX_BULK_EDITS } from './overrides';

/** GET /plans (viewer): the plans of the `perCustomer` policies, against those policies. */
export const plansTableSchema = z.object({
  /** By name, each with the limit of a customer whose plan it lacks. */
  policies: z.array(z.object({ name: z.string(), limit: effectiveLimitSchema })),
  /** By name. */
  plans: z.array(
    z.object({
      name: z.string(),
      customers: z.number(),
      /** For each policy that has the plan: the fields that it sets, and the limit that they come to. */
      limits: z.array(
        z.object({ policy: z.string(), fields: partialLimitSchema, limit: effectiveLimitSchema }),
      ),
    }),
  ),
  customersWithoutPlan: z.number(),
});
export type PlansTable = z.output<typeof plansTableSchema>;

/**
 * PATCH /plans (operator; PreviewQuery) → ChangeDiff. One change, all or nothing. The effect on each
 * plan says how many `customers` are on it.
 */
export const plansEditSchema = z.strictObject({
  edits: z
    .array(
      z.strictObject({
        policy: policyNameSchema,
        plan: labelSchema,
        /** Replaces the plan's fields in that policy. `null` removes it there. */
        fields: partialLimitSchema.nullable(),
      }),
    )
    .max(MAX_BULK_EDITS),
});
export type PlansEdit = z.output<typeof plansEditSchema>;
