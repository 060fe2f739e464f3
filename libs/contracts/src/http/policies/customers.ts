import { z } from 'zod';
import { customerRuleSchema, labelSchema, limitSourceSchema, MAX_KEY_LENGTH } from '../../policy';
import { pageQuerySchema } from '../page';
import {
  changeReceiptSchema,
  overrideCountsSchema,
  previewQuerySchema,
  queryFlagSchema,
} from './change';
import { effectiveLimitSchema, limitScheduleSchema } from './effects';
import { overrideSchema } from './overrides';

export const MAX_CUSTOMERS = 1_000_000;
export const MAX_CUSTOMER_NAME_LENGTH = 200;

export const customerSchema = customerRuleSchema.extend({
  name: z
    .string()
    .max(MAX_CUSTOMER_NAME_LENGTH, `must be at most ${MAX_CUSTOMER_NAME_LENGTH} characters`)
    .optional(),
  note: overrideSchema.shape.note,
});
export type Customer = z.output<typeof customerSchema>;

/**
 * POST /customers/import (billing; ImportQuery) → CustomersDiff, with the rules of the override import.
 * GET /customers/export (viewer or billing; CustomerFilter) → text/csv.
 */
export const CUSTOMER_COLUMNS = ['id', 'name', 'plan', 'billingAnchor', 'note'] as const;
export type CustomerColumn = (typeof CUSTOMER_COLUMNS)[number];

/**
 * GET /customers/{id} (viewer or billing), with the version as its ETag.
 * GET /customers/{id}/history (viewer; PageQuery) → Page<AuditEntry>: its own changes, and those
 * to its key in every `perCustomer` policy.
 * DELETE /customers/{id} (billing; PreviewQuery, `If-Match`) → ChangeReply. Its usage and overrides stay.
 * POST /customers/{id}/erase (admin; PreviewQuery) → ChangeReply. Deletes all that is stored about it, for good.
 */
export const customerViewSchema = customerSchema.extend({
  version: z.number(),
  updatedAt: z.iso.datetime(),
});
export type CustomerView = z.output<typeof customerViewSchema>;

export const customerFilterSchema = z.object({
  /** Any part of the id or the name, in any letter case. */
  search: z.string().max(MAX_KEY_LENGTH).optional(),
  plan: z.union([z.literal('').transform(() => undefined), labelSchema]).optional(),
});
export type CustomerFilter = z.output<typeof customerFilterSchema>;

/** GET /customers (viewer or billing) → Page<CustomerView>, by id. */
export const customerListQuerySchema = pageQuerySchema.extend(customerFilterSchema.shape);
export type CustomerListQuery = z.output<typeof customerListQuerySchema>;

export const savedCustomerSchema = customerViewSchema.extend({ change: changeReceiptSchema });
export type SavedCustomer = z.output<typeof savedCustomerSchema>;

/**
 * PUT /customers/{id} (billing; PreviewQuery) → SavedCustomer, 201 if new. It replaces every field.
 * `If-Match`, `If-None-Match: *` and a `version` in the body work as for a policy.
 */
export const customerInputSchema = savedCustomerSchema
  .partial({ id: true, version: true, updatedAt: true, change: true })
  .extend({
    name: customerSchema.shape.name.nullable(),
    plan: customerSchema.shape.plan.nullable(),
    // Billing systems often hold it as a number, and should hear what is wanted.
    billingAnchor: z.iso
      .datetime({
        offset: true,
        error: 'must be a time with its zone, such as 2031-02-28T17:00:00Z',
      })
      .nullish(),
    note: customerSchema.shape.note.nullable(),
  });
export type CustomerInput = z.output<typeof customerInputSchema>;

/** PATCH /customers/{id} (billing), a CustomerInput → SavedCustomer. What is left out stays; `null` unsets. */
export const patchCustomerQuerySchema = previewQuerySchema.extend({
  /** Create the customer if there is none, as a webhook that may come first should. */
  create: queryFlagSchema.default(false),
});
export type PatchCustomerQuery = z.output<typeof patchCustomerQuerySchema>;

/** GET /audit/{id}/customers (viewer; AuditOverridesQuery) → Page<CustomerChange>. */
export const customerChangeSchema = z.object({
  before: customerSchema.nullable(),
  after: customerSchema.nullable(),
});
export type CustomerChange = z.output<typeof customerChangeSchema>;

export const customerChangesSchema = overrideCountsSchema.extend({
  /** At most `MAX_CHANGES_SHOWN`: deletions, then updates, then new ones. The counts are complete. */
  changes: z.array(customerChangeSchema),
});

export const customersDiffSchema = customerChangesSchema.extend({
  unchanged: z.number(),
  /** Of a dry run; see PreviewQuery. */
  fingerprint: z.string().nullable(),
  change: changeReceiptSchema,
});
export type CustomersDiff = z.output<typeof customersDiffSchema>;

/** GET /customers/{id}/limits (viewer or billing) → Page<CustomerLimit>, by policy. It charges and counts nothing. */
export const customerLimitSchema = z.object({
  policy: z.string(),
  /** The capacity in force. */
  limit: z.number(),
  /** `null` in `instance` scope, where each process has a bucket of its own. */
  remaining: z.number().nullable(),
  /** When a quota's period ends, or another bucket is full again. `null` if that is never, or unknown. */
  resetsAt: z.iso.datetime().nullable(),
  /** Set while a service has paused the key. No call passes until then, whatever is left. */
  pausedUntil: z.iso.datetime().nullable(),
  source: limitSourceSchema,
  /** The plan that the override, the customer or the caller names. */
  plan: z.string().nullable(),
  /** The whole limit in force, with its rate. */
  terms: effectiveLimitSchema,
  /** That limit and those that follow it as temporary overrides end, and the policy's mode. */
  schedule: limitScheduleSchema,
});
export type CustomerLimit = z.output<typeof customerLimitSchema>;
