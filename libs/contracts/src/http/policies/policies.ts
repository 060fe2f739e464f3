import { z } from 'zod';
import { policyFieldsSchema, policyNameSchema } from '../../policy';
import { pageQuerySchema } from '../page';
import { changeReceiptSchema, previewQuerySchema, queryFlagSchema } from './change';

export const MAX_POLICIES = 10_000;

/** GET /policies (viewer) → Page<PolicyView>, by name. */
export const policyListQuerySchema = pageQuerySchema.extend({
  /** Part of the name, `keyedBy` or `protects`, in any letter case. */
  search: z.string().max(200).optional(),
});
export type PolicyListQuery = z.output<typeof policyListQuerySchema>;

/**
 * GET /policies/{name} (viewer), with the version as its ETag.
 * DELETE /policies/{name} (operator; PreviewQuery, `If-Match`) → ChangeReply. Its overrides go with
 * it. 409 while it is a parent, or something else depends on it.
 */
export const policyViewSchema = policyFieldsSchema.extend({
  name: policyNameSchema,
  /** The installation's version when these fields last changed. Overrides do not move it. */
  version: z.number(),
  updatedAt: z.iso.datetime(),
  overrideCount: z.number(),
  /** What its limits count: `token` once it names costs, or a call has cost other than 1. */
  unit: z.enum(['request', 'token']),
  /** How many overrides name each plan. */
  planUse: z.record(z.string(), z.number()),
  /** The policies that have this one as their parent. */
  children: z.array(z.string()),
});
export type PolicyView = z.output<typeof policyViewSchema>;

export const savePolicyQuerySchema = previewQuerySchema.extend({
  /** If `per` changes, plans and overrides that set only one of `refill` and `per` keep their rates. */
  keepRates: queryFlagSchema.default(false),
});
export type SavePolicyQuery = z.output<typeof savePolicyQuerySchema>;

export const savedPolicySchema = policyViewSchema.extend({ change: changeReceiptSchema });
export type SavedPolicy = z.output<typeof savedPolicySchema>;

/**
 * PUT /policies/{name} (operator; SavePolicyQuery) → SavedPolicy, 201 if new. `If-Match: "<version>"`
 * gets 412 when stale, and so does `If-None-Match: *` when the policy exists; the problem's
 * `current` holds the policy as it is now. A PolicyView can be sent back as it is: its `version`
 * acts as `If-Match`, and its other read-only fields are ignored.
 */
export const policyInputSchema = savedPolicySchema.partial({
  change: true,
  name: true,
  version: true,
  updatedAt: true,
  overrideCount: true,
  unit: true,
  planUse: true,
  children: true,
});
export type PolicyInput = z.input<typeof policyInputSchema>;

/**
 * PATCH /policies/{name} (operator; SavePolicyQuery, `If-Match`) → SavedPolicy. The body is a JSON merge
 * patch (RFC 7396) of the policy's fields: `null` removes a field, a plan or a cost.
 */
export const policyPatchSchema = z.looseObject({});
