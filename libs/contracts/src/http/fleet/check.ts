import { z } from 'zod';
import { decisionSchema } from '../../decision';
import { MAX_NAME_LENGTH, MAX_TOKENS, policyNameSchema } from '../../policy';
import { prioritySchema, spanMsSchema, tenantSchema } from '../../scheduling';
import { headerText } from '../header-text';
import { MAX_CHECKED_KEY_LENGTH } from './batch-limits';

export const MAX_LIMITS_PER_CALL = 100;

/** Most languages write a field that is not set as null. */
const unsetOr = <Value>(schema: z.ZodType<Value>): z.ZodOptional<z.ZodType<Value | undefined>> =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();

const checkedKeySchema = z
  .string({ error: 'must be text' })
  .min(1, 'must not be empty')
  .max(MAX_CHECKED_KEY_LENGTH);

const costSchema = z.union(
  [z.number().min(0, 'must not be negative'), z.string().max(MAX_NAME_LENGTH)],
  {
    error: "must be a number of tokens or the name of one of the policy's costs",
  },
);

export const checkLimitSchema = z.strictObject({
  policy: policyNameSchema,
  key: checkedKeySchema,
  /** Tokens, rounded up, or the name of one of the policy's `costs`. Unset, it is 1. */
  cost: unsetOr(costSchema),
  /** A plan that the policy does not have is no plan. */
  plan: unsetOr(z.string()),
  parentKeys: unsetOr(z.record(policyNameSchema, checkedKeySchema)),
});
export type CheckLimit = z.output<typeof checkLimitSchema>;
const LIMIT_FIELDS = checkLimitSchema.keyof().options;

/** POST /check (sdk, operator, admin) → a CheckReply, or with 429 a Decision, and rate-limit headers. */
export const checkRequestSchema = z
  .strictObject({
    ...checkLimitSchema.shape,
    policy: unsetOr(policyNameSchema),
    key: unsetOr(checkedKeySchema),
    /** In place of the fields of one limit: several, charged all or nothing. */
    limits: unsetOr(z.array(checkLimitSchema).min(1).max(MAX_LIMITS_PER_CALL)),
    priority: unsetOr(prioritySchema),
    tenant: unsetOr(tenantSchema),
    /** It can only shorten the policy's. */
    maxWait: unsetOr(spanMsSchema),
    /** How long a slot lasts if it is never released. */
    hold: unsetOr(spanMsSchema.refine((ms) => ms >= 1, 'must be at least 1 ms')),
    /** For operators: the keys are as the console shows them, so a secret key's hash is taken as it is. */
    storedKeys: unsetOr(z.boolean()),
  })
  .check(({ value, issues }) => {
    const refuse = (field: string, message: string): number =>
      issues.push({ code: 'custom', input: value, path: [field], message });
    if (value.limits) {
      for (const field of LIMIT_FIELDS) {
        if (value[field] !== undefined) refuse(field, 'goes in each of the limits');
      }
      return;
    }
    if (value.policy === undefined) refuse('policy', 'is required, unless limits is given');
    if (value.key === undefined) refuse('key', 'is required, unless limits is given');
  });
export type CheckRequest = z.output<typeof checkRequestSchema>;

export function limitsOf(request: CheckRequest): CheckLimit[] {
  return request.limits ?? [request as CheckLimit];
}

export const checkReplySchema = decisionSchema.extend({
  /** For /check/settle, /check/release and /check/cancel. */
  receipt: z.string(),
  /** Whether it holds a `maxConcurrent` slot, which should be released. */
  held: z.boolean(),
});

/** POST /check/release and /check/cancel (sdk, operator, admin) → 204. */
export const checkReceiptSchema = z.strictObject({ receipt: z.string() });
export type CheckReceipt = z.output<typeof checkReceiptSchema>;

/** POST /check/settle (sdk, operator, admin) → 204. */
export const checkSettleSchema = checkReceiptSchema.extend({
  /** The real cost in tokens, rounded up. */
  cost: z.number().min(0, 'must not be negative').max(MAX_TOKENS),
  /** Which limit is meant, if the call named several. */
  policy: unsetOr(policyNameSchema),
});
export type CheckSettle = z.output<typeof checkSettleSchema>;

const headerSchema = z.string({ error: 'must be text' }).overwrite((value) => headerText(value));

/**
 * GET /check (sdk, operator, admin): the same for a proxy that sends no body and cannot encode a
 * query, as nginx's `auth_request`. A rejection is a 403 that has a `Spillway-Reason` header.
 */
export const checkHeadersSchema = z.object({
  'spillway-policy': policyNameSchema,
  'spillway-key': headerSchema.pipe(checkedKeySchema),
  'spillway-cost': headerSchema
    .optional()
    .transform((text = '') => (text === '' ? 1 : /^[\d.]+$/.test(text) ? Number(text) : text))
    .pipe(costSchema),
  'spillway-plan': headerSchema.optional(),
  'spillway-priority': prioritySchema.optional(),
  'spillway-tenant': headerSchema.pipe(tenantSchema).optional(),
});
