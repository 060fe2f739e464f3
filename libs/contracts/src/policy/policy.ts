import { z } from 'zod';
import { durationSchema } from '../duration';
import { envoyMatchSchema } from './envoy';
import { keySchema, labelSchema, policyNameSchema, tokensSchema } from './fields';
import { timeZoneSchema } from './time-zone';

export const MAX_PLANS = 200;
export const MAX_COSTS = 500;
export const MAX_PARENT_DEPTH = 8;
export const MAX_QUEUE = 1_000_000;

export const resetsSchema = z.enum(['minute', 'hour', 'day', 'week', 'month']);

/** A plan's or an override's limit. What is left out comes from the policy. */
export const partialLimitSchema = z.strictObject({
  capacity: tokensSchema.optional(),
  refill: tokensSchema.optional(),
  per: durationSchema.optional(),
});
export type PartialLimit = z.output<typeof partialLimitSchema>;

/** A record skips the name `__proto__` without a word, so it is looked for first. */
function refuseProto(named: unknown, context: z.RefinementCtx): unknown {
  if (z.core.util.isObject(named) && Object.hasOwn(named, '__proto__')) {
    const { message } = labelSchema.safeParse('__proto__').error!.issues[0]!;
    context.addIssue({ code: 'custom', path: ['__proto__'], message });
  }
  return named;
}

const namedValues = <Value extends z.ZodType>(
  value: Value,
  most: number,
): z.ZodType<Record<string, z.output<Value>>, Record<string, z.input<Value>>> =>
  z.preprocess(
    refuseProto,
    z
      .record(labelSchema, value)
      .refine((named) => Object.keys(named).length <= most, `must have at most ${most} entries`),
  ) as never;

/** Every field but the name, with no rule that spans fields. */
export const policyFieldsSchema = z.strictObject({
  capacity: tokensSchema,
  refill: tokensSchema.optional(),
  per: durationSchema.default('1s'),
  resets: resetsSchema.optional(),
  /** The calendar on which a quota resets. Unset is UTC. */
  timeZone: timeZoneSchema.optional(),
  keyedBy: z.string().max(200).optional(),
  protects: z.string().max(200).optional(),
  scope: z.enum(['fleet', 'instance']).default('fleet'),
  mode: z.enum(['enforce', 'shadow', 'off']).default('enforce'),
  whenEmpty: z.enum(['reject', 'wait']).default('reject'),
  maxWait: durationSchema.default('1s'),
  maxQueue: z.number().int().min(0).max(MAX_QUEUE).default(100),
  onOutage: z.enum(['share', 'allow', 'deny']).default('share'),
  costs: namedValues(tokensSchema, MAX_COSTS).default({}),
  plans: namedValues(partialLimitSchema, MAX_PLANS).default({}),
  parent: z.strictObject({ policy: policyNameSchema, key: keySchema }).optional(),
  maxConcurrent: z.number().int().min(1).optional(),
  /** Where `maxConcurrent` is counted. Unset, as `scope`. */
  concurrencyScope: z.enum(['fleet', 'instance']).optional(),
  secretKeys: z.boolean().default(false),
  /** Its keys are customers' ids, so a customer's plan and billing anchor apply. */
  perCustomer: z.boolean().default(false),
  /** Only the server reads it, so instances are not sent it. */
  envoy: envoyMatchSchema.optional(),
});

export const policySchema = policyFieldsSchema
  .extend({ name: policyNameSchema })
  .superRefine((policy, context) => {
    const refuse = (path: string[], message: string): void =>
      context.addIssue({ code: 'custom', path, message });
    if (policy.perCustomer && policy.secretKeys) {
      refuse(['perCustomer'], 'cannot be set together with "secretKeys": an id is no credential');
    }
    if (policy.refill === undefined && policy.resets === undefined) {
      refuse(['refill'], 'is required, unless "resets" is set');
    }
    if (policy.resets === undefined) return;
    if (policy.refill !== undefined) refuse(['refill'], 'cannot be set together with "resets"');
    for (const [name, plan] of Object.entries(policy.plans)) {
      if (plan.refill !== undefined) {
        refuse(['plans', name, 'refill'], 'cannot be set in a policy that "resets"');
      }
    }
  });

export type Policy = z.output<typeof policySchema>;
/** A policy as code declares it: under its name, with defaults left out. */
export type PolicyDeclaration = z.input<typeof policyFieldsSchema>;
