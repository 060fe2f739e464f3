import { z } from 'zod';
import { keySchema, policyNameSchema } from '../../policy';
import { pageQuerySchema } from '../page';
import { overrideCountsSchema, previewQuerySchema, queryFlagSchema } from './change';

const instantSchema = z.iso
  .datetime({ offset: true })
  .regex(/^[12]/, 'must be a time such as "2030-01-31T12:00:00Z"');

export const auditIdSchema = z.coerce.number({ error: 'must be a whole number' }).int().min(1);

/** GET /audit (viewer) → Page<AuditEntry>, newest first. Only admins see entries about access. */
export const auditQuerySchema = pageQuerySchema.extend({
  id: auditIdSchema.optional(),
  policy: policyNameSchema.optional(),
  /** Also finds the imports and other changes that touched it among many. Their `key` is `null`. */
  key: keySchema.optional(),
  /** An actor's name or id. */
  actor: z.string().max(320).optional(),
  /** Part of an actor's name, in any letter case. */
  actorSearch: z.string().max(320).optional(),
  /** One, or several with commas between. */
  subjectType: z.string().max(256).optional(),
  action: z.string().max(64).optional(),
  /** The `version` of a policy or an override finds the change that made it. */
  version: z.coerce.number().int().min(0).optional(),
  from: instantSchema.optional(),
  to: instantSchema.optional(),
  /** Keeps only the newest entry of each such step since 1970, to mark changes on a chart. */
  stepMs: z.coerce.number().int().min(1000).optional(),
});
export type AuditQuery = z.output<typeof auditQuerySchema>;

/** GET /audit/filters (viewer): what the entries hold, so also policies that have been deleted. */
export const auditFiltersSchema = z.object({
  policies: z.array(z.string()),
  actions: z.array(z.string()),
});
export type AuditFilters = z.output<typeof auditFiltersSchema>;

/** GET /audit/{id}/overrides (viewer) → Page<OverrideChange>: each one that it changed. */
export const auditOverridesQuerySchema = pageQuerySchema.extend({ key: keySchema.optional() });
export type AuditOverridesQuery = z.output<typeof auditOverridesQuerySchema>;

/** GET /audit/{id} (viewer). */
export const auditEntrySchema = z.object({
  id: z.number(),
  at: z.iso.datetime(),
  /** `type` is `user`, `token` or `system`. */
  actor: z.object({ type: z.string(), id: z.string().nullable(), name: z.string() }),
  /**
   * `<subject type>.<verb>`. Of policies: policy.{create,update,delete,declare,apply,rollback},
   * override.{create,update,delete,bulk,import,expire,apply,rollback}, key.{block,unblock,refill,erase}.
   * Of customers: customer.{create,update,delete,import,rollback,erase}, with the id as `key`.
   */
  action: z.string(),
  subjectType: z.string(),
  /** What was changed, by the name people know it by. */
  subject: z.string(),
  policy: z.string().nullable(),
  key: z.string().nullable(),
  /** The name of the customer whose id `key` is: as it is now, or as this entry last knew it. */
  customerName: z.string().optional(),
  reason: z.string().nullable(),
  /** The subject's fields; `null` where it did not exist, or where the subject is many overrides. */
  before: z.unknown(),
  after: z.unknown(),
  /** How many overrides it changed, or in a change to customers, how many of those. */
  overrides: overrideCountsSchema.nullable(),
  /** The version that it made, if it changed policies. Entries of one `apply` share it. */
  version: z.number().nullable(),
  canRollBack: z.boolean(),
});
export type AuditEntry = z.output<typeof auditEntrySchema>;

/**
 * POST /audit/{id}/rollback (operator) → ChangeDiff. A new change that puts back all that the entry's
 * change touched. 409, with `errors`, if some of that has been changed again since.
 */
export const rollbackQuerySchema = previewQuerySchema.extend({
  /** Put it back even over later changes. */
  force: queryFlagSchema.default(false),
});
export type RollbackQuery = z.output<typeof rollbackQuerySchema>;
