import { z } from 'zod';
import { limitSourceSchema, policyFieldsSchema, resetsSchema } from '../../policy';

export const effectiveLimitSchema = z.object({
  capacity: z.number(),
  refill: z.number(),
  per: z.string(),
  resets: resetsSchema.optional(),
  timeZone: z.string().optional(),
  billingAnchor: z.string().optional(),
});
export type EffectiveLimit = z.output<typeof effectiveLimitSchema>;

/** A limit, for as long as it is in force. */
export const limitPhaseSchema = z.object({
  limit: effectiveLimitSchema,
  source: limitSourceSchema,
  /** The plan that the override, the customer or the caller names. */
  plan: z.string().nullable(),
  /** Set if it comes from an override of this prefix. */
  prefix: z.string().nullable(),
  /** When the next phase takes over. `null` for the last. */
  until: z.iso.datetime().nullable(),
});
export type LimitPhase = z.output<typeof limitPhaseSchema>;

/** What is in force now, and what follows as temporary overrides end. */
export const limitScheduleSchema = z.object({
  mode: policyFieldsSchema.shape.mode.unwrap(),
  phases: z.array(limitPhaseSchema),
});
export type LimitSchedule = z.output<typeof limitScheduleSchema>;

/** What a change does to the limit of some keys. */
export const limitEffectSchema = z.object({
  policy: z.string(),
  /**
   * One `key`; the keys with a `prefix` and no closer override; the keys on a `plan`; or for
   * `policy`, the keys with no override or plan.
   */
  subject: z.enum(['key', 'prefix', 'plan', 'policy']),
  name: z.string(),
  /** For a key: its customer's name. */
  customerName: z.string().optional(),
  /** For a plan of a `perCustomer` policy: how many customers it limits, now or once their temporary overrides end. */
  customers: z.number().optional(),
  /** `null` where the policy does not exist. */
  before: limitScheduleSchema.nullable(),
  after: limitScheduleSchema.nullable(),
  /** Why callers will not notice the change for now. */
  masks: z.array(z.enum(['block', 'temporary', 'override', 'shadow', 'off'])),
});
export type LimitEffect = z.output<typeof limitEffectSchema>;
