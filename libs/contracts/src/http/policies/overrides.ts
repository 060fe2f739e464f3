import { z } from 'zod';
import { durationSchema } from '../../duration';
import {
  MAX_KEY_LENGTH,
  labelSchema,
  overrideFieldsSchema,
  pastedKeySchema,
  tokensSchema,
} from '../../policy';
import { pageQuerySchema } from '../page';
import { changeReceiptSchema, overrideCountsSchema, queryFlagSchema } from './change';

export const MAX_OVERRIDES_PER_POLICY = 2_000_000;
export const MAX_NOTE_LENGTH = 1000;
/** On one key or prefix, blocks included. */
export const MAX_TEMPORARY_LAYERS = 10;
export const MAX_BULK_EDITS = 1000;
export const MAX_CHANGES_SHOWN = 1000;

/** An override as operators write it: limit fields or a plan, never both. */
export const writtenOverrideSchema = overrideFieldsSchema.extend({
  note: z.string().max(MAX_NOTE_LENGTH, `must be at most ${MAX_NOTE_LENGTH} characters`).optional(),
  /** It holds a note on one key, and sets no limit. */
  noteOnly: z.literal(true).optional(),
});

export const overrideSchema = writtenOverrideSchema.extend({
  /** Read-only: the temporary overrides beneath this one, which resume in this order. */
  covers: z.array(writtenOverrideSchema).optional(),
});
export type Override = z.output<typeof overrideSchema>;

/**
 * GET /policies/{name}/overrides/{id} (viewer), with the version as its ETag.
 * DELETE /policies/{name}/overrides/{id} (operator; PreviewQuery, `If-Match`) → ChangeReply.
 */
export const overrideViewSchema = overrideSchema.extend({
  /** The same for as long as key, match and whether it expires are. */
  id: z.string(),
  policy: z.string(),
  version: z.number(),
  updatedAt: z.iso.datetime(),
});
export type OverrideView = z.output<typeof overrideViewSchema>;

export const overrideFilterSchema = z.object({
  /** The start of the key. */
  search: z.string().max(MAX_KEY_LENGTH).optional(),
  /** Any part of the key or the note, in any letter case. */
  contains: z.string().max(MAX_KEY_LENGTH).optional(),
  match: z.enum(['exact', 'prefix']).optional(),
  plan: labelSchema.optional(),
  temporary: queryFlagSchema.optional(),
  /** Overrides that set capacity 0. */
  blocked: queryFlagSchema.optional(),
});
export type OverrideFilter = z.output<typeof overrideFilterSchema>;

/**
 * GET /policies/{name}/overrides (viewer) → Page<OverrideView>, by key.
 * GET /overrides (viewer) → the same across policies, by policy and key.
 * GET /policies/{name}/overrides/export (viewer; OverrideFilter) → text/csv.
 */
export const overrideListQuerySchema = pageQuerySchema.extend(overrideFilterSchema.shape);
export type OverrideListQuery = z.output<typeof overrideListQuerySchema>;

export const savedOverrideSchema = overrideViewSchema.extend({ change: changeReceiptSchema });
export type SavedOverride = z.output<typeof savedOverrideSchema>;

/**
 * POST /policies/{name}/overrides (operator; PreviewQuery) → SavedOverride, 201 if new. A permanent
 * one replaces the one with the same key and match. A temporary one replaces those that end no
 * later, or the one whose `id` it has; it covers the others, and lies beneath a block. With a note
 * and no limit, only the note changes. `If-Match`, `If-None-Match: *` and a `version` in the body
 * work as for a policy. Under `secretKeys`, a pasted key is hashed.
 */
export const overrideInputSchema = savedOverrideSchema
  .partial({ change: true, id: true, policy: true, version: true, updatedAt: true })
  .extend({
    key: pastedKeySchema,
    /** In place of `expiresAt`: counted from now, on the server's clock. */
    expiresIn: durationSchema.optional(),
  });
export type OverrideInput = z.input<typeof overrideInputSchema>;
export type ParsedOverrideInput = z.output<typeof overrideInputSchema>;

/**
 * Some fields of an override. What is left out stays as it is, and `null` unsets a field.
 * With an `id` it changes that override, its end included. With a `key` it makes one that starts
 * from the limit that the key has, plan and all.
 */
export const overrideEditSchema = z
  .strictObject({
    id: z.string().optional(),
    key: pastedKeySchema.optional(),
    match: overrideFieldsSchema.shape.match,
    capacity: tokensSchema.nullish(),
    refill: tokensSchema.nullish(),
    per: durationSchema.nullish(),
    plan: labelSchema.nullish(),
    expiresAt: overrideFieldsSchema.shape.expiresAt.nullable(),
    expiresIn: durationSchema.optional(),
    note: overrideSchema.shape.note.nullable(),
  })
  .refine(({ id, key }) => (id === undefined) !== (key === undefined), {
    path: ['key'],
    error: 'is required, unless there is an "id" in its place',
  });
export type OverrideEdit = z.output<typeof overrideEditSchema>;

/**
 * POST /policies/{name}/overrides/bulk (operator; PreviewQuery) → OverridesDiff. One change, all or
 * nothing. An item with a `version` makes it 412 unless that is still its version (0: still absent).
 */
export const bulkEditSchema = z.strictObject({
  set: z.array(overrideInputSchema).max(MAX_BULK_EDITS).default([]),
  edit: z.array(overrideEditSchema).max(MAX_BULK_EDITS).default([]),
  remove: z
    .array(z.object({ id: z.string(), version: z.number().optional() }))
    .max(MAX_BULK_EDITS)
    .default([]),
});
export type BulkEdit = z.input<typeof bulkEditSchema>;
export type ParsedBulkEdit = z.output<typeof bulkEditSchema>;

/** `before` is `null` for a new override, and `after` for a deleted one. */
export const overrideChangeSchema = z.object({
  before: overrideSchema.nullable(),
  after: overrideSchema.nullable(),
});
export type OverrideChange = z.output<typeof overrideChangeSchema>;

export const overridesDiffSchema = overrideCountsSchema.extend({
  unchanged: z.number(),
  /** Rows of a file that were left out because they have ended. */
  ended: z.number(),
  /** At most `MAX_CHANGES_SHOWN`: deletions, then updates, then new ones. The counts are complete. */
  changes: z.array(overrideChangeSchema),
  /** Of a dry run; see PreviewQuery. */
  fingerprint: z.string().nullable(),
  change: changeReceiptSchema,
});
export type OverridesDiff = z.output<typeof overridesDiffSchema>;
